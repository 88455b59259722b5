import contextlib
import importlib.util
import sys
import types

import numpy as np
import pytest
from helpers import MOLECULES
from hypothesis import given
from hypothesis import strategies as st
from rdkit import Chem

import kerasgraph as kg
from kerasgraph.data import InvalidMoleculeError, MoleculeFeaturizer
from kerasgraph.data.table import read_table

ODD = ["*CCO", "[H][H]", "[Zn+2]", "[CH3]", "[Fe+7]", "[2H]C", "N->[Pt](Cl)Cl", "F[S](F)(F)(F)(F)F"]


@pytest.fixture
def smiles2graph(monkeypatch):
    spec = importlib.util.find_spec("ogb")
    if spec is None:
        pytest.skip("needs ogb: pip install --no-deps ogb")
    # Its __init__ files ask the network for a newer version, and import torch.
    for name, part in (("ogb", ""), ("ogb.utils", "/utils")):
        package = types.ModuleType(name)
        package.__path__ = [spec.submodule_search_locations[0] + part]
        monkeypatch.setitem(sys.modules, name, package)
    return importlib.import_module("ogb.utils.mol").smiles2graph


def assert_equals_ogb(smiles, smiles2graph):
    ours, theirs = MoleculeFeaturizer(canonical=False)(smiles), smiles2graph(smiles)
    np.testing.assert_array_equal(ours.node_features, theirs["node_feat"])
    np.testing.assert_array_equal(ours.edge_index, theirs["edge_index"])
    np.testing.assert_array_equal(ours.edge_features, theirs["edge_feat"])


def test_equals_ogb(smiles2graph):
    for smiles in MOLECULES + ODD:
        assert_equals_ogb(smiles, smiles2graph)


def test_equals_ogb_on_real_molecules(smiles2graph, shared):
    for smiles in read_table(shared / "data/moleculenet/sider.csv").column(0):
        assert_equals_ogb(smiles, smiles2graph)


def test_ethanol_by_hand():
    graph = MoleculeFeaturizer()("OCC")
    assert graph.node_features.tolist() == [
        [5, 0, 4, 5, 3, 0, 2, 0, 0],
        [5, 0, 4, 5, 2, 0, 2, 0, 0],
        [7, 0, 2, 5, 1, 0, 2, 0, 0],
    ]
    assert graph.edge_features.tolist() == [[0, 0, 0]] * 4


def same(a, b):
    parts = ("node_features", "edge_index", "edge_features")
    return all(np.array_equal(getattr(a, part), getattr(b, part)) for part in parts)


def test_every_spelling_gives_one_graph():
    featurize = MoleculeFeaturizer()
    for smiles in MOLECULES:
        molecule = Chem.MolFromSmiles(smiles)
        spellings = Chem.MolToRandomSmilesVect(molecule, 8, randomSeed=1)
        spellings.append(Chem.MolToSmiles(Chem.AddHs(molecule), kekuleSmiles=True))
        assert all(same(featurize(smiles), featurize(other)) for other in spellings)
    assert same(featurize("[OH:1][CH2:3][CH3:2]"), featurize("CCO"))
    assert not same(featurize("C[C@H](N)O"), featurize("C[C@@H](N)O"))


@pytest.mark.parametrize(
    ("smiles", "reason"),
    [
        ("", "empty"),
        (None, "empty"),
        (3, "got int"),
        ("C1CC(", "brackets"),
        ("C1CC", "ring is not closed"),
        ("C(C)(C)(C)(C)C", "valence"),
        ("c1cccc1", "kekulize"),
        ("CC O", "unexpected character ' ' at position 3"),
        ("CCé", "unexpected character"),
        ("C" * 1025, "1025 atoms, over the limit of 1024"),
        ("C" * 10**6, "too large"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_reasons(smiles, reason):
    with pytest.raises(InvalidMoleculeError, match=reason):
        MoleculeFeaturizer()(smiles)


def test_the_limit_itself_is_accepted():
    assert MoleculeFeaturizer()("C" * 1024).num_nodes == kg.data.MAX_NODES


@given(st.text("CNOcn1()=#[]+-@/\\.H*%2 |", max_size=12))
def test_any_text_gives_a_graph_or_a_reason(text):
    with contextlib.suppress(InvalidMoleculeError):
        assert MoleculeFeaturizer()(text).num_nodes > 0


def test_a_newer_version_is_refused():
    with pytest.raises(ValueError, match="upgrade"):
        MoleculeFeaturizer(version=99)
