"""SMILES to graphs, with the Open Graph Benchmark's atom and bond features."""

import dataclasses
import re
import sys
from typing import Any

import numpy as np

from kerasgraph.data.graph import MAX_NODES, Graph
from kerasgraph.files import check_version

FEATURIZER_VERSION = 1

ATOM_VOCAB_SIZES = (119, 5, 12, 12, 10, 6, 6, 2, 2)
"""Element, chirality, degree, charge, hydrogens, radicals, hybridisation, aromatic, in ring."""

BOND_VOCAB_SIZES = (5, 6, 2)
"""Bond type, stereo, conjugated."""

MAX_SMILES_LENGTH = 32 * MAX_NODES


def _numbered(names: str) -> dict[str, int]:
    return {name: number for number, name in enumerate(names.split())}


_CHIRALITY = _numbered("CHI_UNSPECIFIED CHI_TETRAHEDRAL_CW CHI_TETRAHEDRAL_CCW CHI_OTHER")
_HYBRIDISATION = _numbered("SP SP2 SP3 SP3D SP3D2")
_BOND_TYPE = _numbered("SINGLE DOUBLE TRIPLE AROMATIC")
_STEREO = _numbered("STEREONONE STEREOZ STEREOE STEREOCIS STEREOTRANS STEREOANY")


class InvalidMoleculeError(ValueError):
    """A SMILES that cannot become a graph. The message is the reason.

    Example:
        >>> try:
        ...     MoleculeFeaturizer()("C(C")
        ... except InvalidMoleculeError as error:
        ...     print(error)
        invalid SMILES: unbalanced brackets
    """


@dataclasses.dataclass(frozen=True)
class MoleculeFeaturizer:
    """Turns a SMILES into a `Graph` with 9 integers an atom and 3 a bond.

    With `canonical=False` the result equals `ogb.utils.smiles2graph`. Those
    features depend on how the SMILES is written, through the chirality tag and
    the choice among tied shortest paths. `canonical=True` rewrites the molecule
    as RDKit's canonical SMILES first, so that all spellings give one graph.

    Args:
        canonical: Whether to canonicalise first.
        version: The feature set. A model stores it, so that later releases
            featurize its inputs as it was trained.

    Example:
        >>> MoleculeFeaturizer()("CCO").node_features.shape
        (3, 9)
    """

    canonical: bool = True
    version: int = FEATURIZER_VERSION

    def __post_init__(self) -> None:
        check_version(self.version, FEATURIZER_VERSION, "The featurizer")

    def molecule(self, smiles: str) -> Any:
        """The RDKit molecule whose atoms are in the order of the graph's nodes."""
        molecule = parse_smiles(smiles)
        return _canonicalize(molecule) if self.canonical else molecule

    def __call__(self, smiles: str) -> Graph:
        molecule = self.molecule(smiles)
        atoms = [molecule.GetAtomWithIdx(i) for i in range(molecule.GetNumAtoms())]
        bonds = [molecule.GetBondWithIdx(i) for i in range(molecule.GetNumBonds())]
        nodes = np.array([_atom_features(atom) for atom in atoms])
        other = np.array(ATOM_VOCAB_SIZES) - 1
        ends = [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds]
        return Graph.unchecked(
            np.where((nodes < 0) | (nodes > other), other, nodes).astype(np.int32),
            np.array([(i, j, j, i) for i, j in ends], np.int32).reshape(-1, 2).T,
            np.array([2 * _bond_features(bond) for bond in bonds], np.int32).reshape(-1, 3),
        )

    def get_config(self) -> dict[str, Any]:
        return dataclasses.asdict(self)


def _atom_features(atom: Any) -> tuple[int, ...]:
    """Values outside a column's vocabulary, -1 included, become its last entry."""
    return (
        atom.GetAtomicNum() - 1,
        _CHIRALITY.get(atom.GetChiralTag().name, -1),
        atom.GetTotalDegree(),
        atom.GetFormalCharge() + 5,
        atom.GetTotalNumHs(),
        atom.GetNumRadicalElectrons(),
        _HYBRIDISATION.get(atom.GetHybridization().name, -1),
        atom.GetIsAromatic(),
        atom.IsInRing(),
    )


def _bond_features(bond: Any) -> tuple[int, ...]:
    return (
        _BOND_TYPE.get(bond.GetBondType().name, len(_BOND_TYPE)),
        _STEREO.get(bond.GetStereo().name, _STEREO["STEREOANY"]),
        bond.GetIsConjugated(),
    )


def is_molecule(item: Any) -> bool:
    """Whether it is an RDKit `Mol`, which it cannot be before RDKit is imported."""
    chem = sys.modules.get("rdkit.Chem")
    return chem is not None and isinstance(item, chem.Mol)


def as_smiles(item: Any) -> Any:
    """An RDKit `Mol` as its SMILES, bytes as text, and anything else as it is."""
    if isinstance(item, bytes):
        return item.decode(errors="replace")
    return sys.modules["rdkit.Chem"].MolToSmiles(item) if is_molecule(item) else item


def parse_smiles(smiles: Any) -> Any:
    """Return a sanitised RDKit molecule, or raise `InvalidMoleculeError` with the cause."""
    from rdkit import Chem, rdBase

    text = _screen(smiles)
    with rdBase.BlockLogs():
        if len(text) > MAX_NODES:
            # Count before sanitising: ring perception is slow on huge molecules.
            raw = Chem.MolFromSmiles(text, sanitize=False)
            _check_atoms(0 if raw is None else raw.GetNumHeavyAtoms())
        molecule = Chem.MolFromSmiles(text)
        if molecule is None:
            raise InvalidMoleculeError(f"invalid SMILES: {_diagnose(text)}")
    _check_atoms(molecule.GetNumAtoms())
    return molecule


def _screen(smiles: Any) -> str:
    """Reject what RDKit would cut short without a word, or take long over."""
    if smiles is None or (isinstance(smiles, float) and np.isnan(smiles)):
        smiles = ""
    if not isinstance(smiles, str):
        raise InvalidMoleculeError(f"expected a SMILES string, got {type(smiles).__name__}")
    text = smiles.strip()
    if not text:
        raise InvalidMoleculeError("empty SMILES")
    if len(text) > MAX_SMILES_LENGTH:
        raise InvalidMoleculeError(
            f"too large: {len(text)} characters, where the limits are {MAX_SMILES_LENGTH} "
            f"characters and {MAX_NODES} atoms"
        )
    stray = re.search(r"[^!-~]", re.sub(r" +\|[ -~]*\|$", "", text))  # CXSMILES may follow
    if stray:
        raise InvalidMoleculeError(
            f"invalid SMILES: unexpected character {stray[0]!r} at position {stray.start() + 1}"
        )
    return text


def _check_atoms(count: int) -> None:
    if count > MAX_NODES:
        raise InvalidMoleculeError(f"too large: {count} atoms, over the limit of {MAX_NODES}")


def _diagnose(text: str) -> str:
    from rdkit import Chem

    raw = Chem.MolFromSmiles(text, sanitize=False)
    if raw is not None:
        problems = Chem.DetectChemistryProblems(raw)
        return " ".join(problems[0].Message().split()) if problems else "RDKit cannot sanitise it"
    if text.count("(") != text.count(")") or text.count("[") != text.count("]"):
        return "unbalanced brackets"
    rings = re.findall(r"%\d\d|\d", re.sub(r"\[[^\]]*\]", "", text))
    if any(rings.count(label) % 2 for label in set(rings)):
        return "a ring is not closed"
    return "syntax error"


def _canonicalize(molecule: Any) -> Any:
    from rdkit import Chem, rdBase

    with rdBase.BlockLogs():
        for index in range(molecule.GetNumAtoms()):
            molecule.GetAtomWithIdx(index).SetAtomMapNum(0)
        rewritten = Chem.MolFromSmiles(Chem.MolToSmiles(molecule))
        if rewritten is not None:
            return rewritten
        # RDKit cannot read back a few of the aromatic systems that it writes.
        order = np.argsort(list(Chem.CanonicalRankAtoms(molecule)))
        return Chem.RenumberAtoms(molecule, order.tolist())
