"""What RDKit computes about a molecule and its atoms: pretraining's labels, or extra inputs.

Workers import this file alone, so nothing that it imports may need Keras.
"""

import dataclasses
import difflib
import functools
import io
import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kerasgraph.data.featurizer import MoleculeFeaturizer

DESCRIPTORS_VERSION = 2
FINGERPRINT_BITS = 1024
ATOM_PROPERTIES = ("charge", "estate", "logp", "refractivity", "polar_area", "area")
MOST_DEVIATIONS = 6.0
"""Where standardised descriptors are clipped."""

_LEFT_OUT = (
    "Ipc",  # grows exponentially with size; AvgIpc has the same information
    "qed",  # takes a third of the time, and mostly combines other descriptors
)


@dataclasses.dataclass(frozen=True)
class Descriptions:
    """The values of some molecules, with NaN where RDKit has none.

    Attributes:
        descriptors: `(molecules, descriptors)`, in the order of `descriptor_functions`.
        fingerprints: `(molecules, FINGERPRINT_BITS / 8)`: Morgan's of radius 2, as packed bits.
        atoms: `(atoms, ATOM_PROPERTIES)`, for one molecule after the other, in the
            featurizer's order.
    """

    descriptors: np.ndarray
    fingerprints: np.ndarray
    atoms: np.ndarray

    @classmethod
    def joined(cls, parts: Sequence["Descriptions"]) -> "Descriptions":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))


@functools.cache
def descriptor_functions() -> dict[str, Callable[[Any], float]]:
    """RDKit's descriptors of a molecule's graph, by name."""
    from rdkit.Chem import Descriptors

    return {name: function for name, function in Descriptors.descList if name not in _LEFT_OUT}


def descriptor_columns(names: Sequence[str]) -> list[int]:
    """Where `Descriptions.descriptors` has the named ones."""
    known = list(descriptor_functions())
    for name in names:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            raise ValueError(
                f"{name!r} is not among the descriptors that kerasgraph takes from this RDKit."
                + (f" Did you mean {close[0]!r}?" if close else "")
            )
    return [known.index(name) for name in names]


def robust_moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and deviation, with its outer 2% drawn in. NaN for a constant one.

    Quartiles would not do: most descriptors count a group that most molecules lack.
    """
    moments = np.full((2, values.shape[1]), np.nan)
    for index, column in enumerate(values.T):
        known = column[~np.isnan(column)].astype(np.float64)
        if known.size and np.ptp(known):
            middle = np.clip(known, *np.percentile(known, [1, 99]))
            basis = middle if np.ptp(middle) else known
            moments[:, index] = basis.mean(), basis.std()
    return moments[0], moments[1]


def describe_molecule(molecule: Any) -> Descriptions:
    from rdkit import rdBase
    from rdkit.Chem import rdFingerprintGenerator

    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=FINGERPRINT_BITS)
    with rdBase.BlockLogs(), np.errstate(all="ignore"):
        values = [_or_nan(function, molecule) for function in descriptor_functions().values()]
        atoms = np.empty((molecule.GetNumAtoms(), len(ATOM_PROPERTIES)))
        for columns, function in _ATOM_FUNCTIONS:
            atoms[:, columns] = _or_nan(function, molecule)
        bits = np.packbits(morgan.GetFingerprintAsNumPy(molecule))
        return Descriptions(_finite([values]), bits[None], _finite(atoms))


def describe_each(smiles: Sequence[str], featurizer: MoleculeFeaturizer) -> Descriptions:
    return Descriptions.joined([describe_molecule(featurizer.molecule(text)) for text in smiles])


def make_descriptions(request: bytes) -> bytes:
    """Describe a line of JSON that holds valid `smiles` and a `featurizer`'s config."""
    job = json.loads(request)
    described = describe_each(job["smiles"], MoleculeFeaturizer(**job["featurizer"]))
    file, arrays = io.BytesIO(), vars(described)
    np.savez_compressed(file, format_version=DESCRIPTORS_VERSION, **arrays)
    return file.getvalue()


def read_descriptions(chunk: bytes) -> Descriptions:
    with np.load(io.BytesIO(chunk), allow_pickle=False) as stored:
        if stored["format_version"] != DESCRIPTORS_VERSION:
            raise ValueError(f"The chunk has format version {stored['format_version']}.")
        return Descriptions(*(stored[field.name] for field in dataclasses.fields(Descriptions)))


def _charges(molecule: Any) -> Any:
    from rdkit.Chem import rdPartialCharges

    rdPartialCharges.ComputeGasteigerCharges(molecule)
    return [atom.GetDoubleProp("_GasteigerCharge") for atom in molecule.GetAtoms()]


def _estates(molecule: Any) -> Any:
    from rdkit.Chem import EState

    return EState.EStateIndices(molecule, force=False)


def _contributions(molecule: Any) -> Any:
    from rdkit.Chem import rdMolDescriptors

    crippen = rdMolDescriptors._CalcCrippenContribs(molecule)
    areas = list(rdMolDescriptors._CalcLabuteASAContribs(molecule)[0])
    return np.column_stack([crippen, rdMolDescriptors._CalcTPSAContribs(molecule), areas])


_ATOM_FUNCTIONS = ((0, _charges), (1, _estates), (slice(2, None), _contributions))


def _or_nan(function: Callable[[Any], Any], molecule: Any) -> Any:
    try:
        return function(molecule)
    except (ArithmeticError, LookupError, RuntimeError, ValueError):  # as on metals and lone atoms
        return np.nan


def _finite(values: Any) -> np.ndarray:
    array = np.array(values, np.float32)
    return np.where(np.isfinite(array), array, np.float32("nan"))
