"""What RDKit computes about a molecule and its atoms: the labels of pretraining.

Workers import this file alone, so nothing that it imports may need Keras.
"""

import dataclasses
import functools
import io
import json
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from kerasgraph.data.featurizer import MoleculeFeaturizer

DESCRIPTORS_VERSION = 1
FINGERPRINT_BITS = 1024
ATOM_PROPERTIES = ("charge", "estate", "logp", "refractivity", "polar_area", "area")
_LEFT_OUT = ("Ipc",)  # grows exponentially with size; AvgIpc has the same information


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


def describe_molecule(molecule: Any) -> Descriptions:
    from rdkit import rdBase
    from rdkit.Chem import rdFingerprintGenerator

    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=FINGERPRINT_BITS)
    with rdBase.BlockLogs(), np.errstate(all="ignore"):
        values = [_or_nan(function, molecule) for function in descriptor_functions().values()]
        atoms = np.empty((molecule.GetNumAtoms(), len(ATOM_PROPERTIES)))
        for column, name in enumerate(ATOM_PROPERTIES):
            atoms[:, column] = _or_nan(functools.partial(_atom_values, name), molecule)
        bits = np.packbits(morgan.GetFingerprintAsNumPy(molecule))
        return Descriptions(_finite([values]), bits[None], _finite(atoms))


def make_descriptions(request: bytes) -> bytes:
    """Describe a line of JSON that holds valid `smiles` and a `featurizer`'s config."""
    job = json.loads(request)
    molecules = map(MoleculeFeaturizer(**job["featurizer"]).molecule, job["smiles"])
    file, arrays = io.BytesIO(), vars(Descriptions.joined(list(map(describe_molecule, molecules))))
    np.savez_compressed(file, format_version=DESCRIPTORS_VERSION, **arrays)
    return file.getvalue()


def read_descriptions(chunk: bytes) -> Descriptions:
    with np.load(io.BytesIO(chunk), allow_pickle=False) as stored:
        if stored["format_version"] != DESCRIPTORS_VERSION:
            raise ValueError(f"The chunk has format version {stored['format_version']}.")
        return Descriptions(*(stored[field.name] for field in dataclasses.fields(Descriptions)))


def _atom_values(name: str, molecule: Any) -> Any:
    from rdkit.Chem import EState, rdMolDescriptors, rdPartialCharges

    if name == "charge":
        rdPartialCharges.ComputeGasteigerCharges(molecule)
        return [atom.GetDoubleProp("_GasteigerCharge") for atom in molecule.GetAtoms()]
    if name == "estate":
        return EState.EStateIndices(molecule, force=False)
    if name == "polar_area":
        return rdMolDescriptors._CalcTPSAContribs(molecule)
    if name == "area":
        return list(rdMolDescriptors._CalcLabuteASAContribs(molecule)[0])
    return [
        pair[name == "refractivity"] for pair in rdMolDescriptors._CalcCrippenContribs(molecule)
    ]


def _or_nan(function: Callable[[Any], Any], molecule: Any) -> Any:
    try:
        return function(molecule)
    except (ArithmeticError, LookupError, RuntimeError, ValueError):  # as on metals and lone atoms
        return np.nan


def _finite(values: Any) -> np.ndarray:
    array = np.array(values, np.float32)
    return np.where(np.isfinite(array), array, np.float32("nan"))
