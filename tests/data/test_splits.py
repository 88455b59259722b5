import pytest
from helpers import chain
from hypothesis import given
from hypothesis import strategies as st
from rdkit.Chem.Scaffolds.MurckoScaffold import MurckoScaffoldSmilesFromSmiles

import kerasgraph as kg


def rows_of(parts):
    return [part.labels.ravel().tolist() for part in parts]


@given(st.integers(3, 60), st.integers(0, 99))
def test_a_random_split_is_a_partition_with_no_empty_part(count, seed):
    data = kg.data.GraphDataset([*[chain(2)] * count, None], range(count + 1))
    rows = rows_of(kg.data.random_split(data, seed=seed))
    assert sorted(row for part in rows for row in part) == list(range(count))
    assert all(
        abs(len(part) - count * share) <= 1.5
        for part, share in zip(rows, (0.8, 0.1, 0.1), strict=True)
    )
    assert all(rows)
    assert rows == rows_of(kg.data.random_split(data, seed=seed))


@given(st.lists(st.integers(2, 9), min_size=3, max_size=30).filter(lambda r: len(set(r)) > 2))
def test_a_scaffold_is_in_one_part(rings):
    data = kg.data.from_smiles(["OC1" + "C" * size + "1" for size in rings], rings)
    parts = [set(part) for part in rows_of(kg.data.scaffold_split(data))]
    assert all(parts) and sum(map(len, parts)) == len(set(rings))


def test_scaffold_split_of_real_molecules(shared):
    data = kg.data.load("bace")
    parts = kg.data.scaffold_split(data, seed=0)
    assert [part.num_graphs for part in parts] == [1211, 151, 151]
    scaffolds = [set(map(MurckoScaffoldSmilesFromSmiles, part.smiles)) for part in parts]
    assert len(set().union(*scaffolds)) == sum(map(len, scaffolds))
    assert parts[2].smiles != kg.data.scaffold_split(data, seed=1)[2].smiles


def test_impossible_splits():
    chains = kg.data.from_smiles(["C", "CC", "CCC"])
    with pytest.raises(ValueError, match="1 distinct scaffold"):
        kg.data.scaffold_split(chains)
    with pytest.raises(ValueError, match="needs molecules"):
        kg.data.scaffold_split(kg.data.GraphDataset([chain(2)] * 5))
    with pytest.raises(ValueError, match="Cannot split 2"):
        kg.data.random_split(chains.subset([0, 1]))
    with pytest.raises(ValueError, match="add up to 1"):
        kg.data.random_split(chains, (0.5, 0.4))
