"""Worker processes, the cache on disk, and the bound on what a dataset keeps in memory."""

import concurrent.futures
import functools
import logging
import os

import numpy as np
import pytest
from helpers import MOLECULES

import kerasgraph as kg
from kerasgraph.data import batches, bulk, chunk, chunk_cache
from kerasgraph.data.table import read_parts, read_table

SMILES = [*MOLECULES, "C(", None, float("nan"), "Cé", "", "C" * 300, *MOLECULES[::-1]]
FEATURIZER = kg.data.MoleculeFeaturizer()


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    monkeypatch.setattr(bulk, "CHUNK_ROWS", 4)  # one chunk then has no valid molecule
    monkeypatch.setattr(bulk, "usable_cores", lambda: 2)
    monkeypatch.setenv("KERASGRAPH_CACHE", str(tmp_path))
    return tmp_path / "molecules"


def assert_as_one_by_one(featurizer=FEATURIZER):
    graphs, errors = bulk.featurize(SMILES, featurizer)
    expected, expected_errors = chunk.featurize_each(SMILES, featurizer)
    assert errors == expected_errors
    for graph, other in zip(graphs, expected, strict=True):
        assert (graph is None) == (other is None)
        for name in ("node_features", "edge_index", "edge_features") if other else ():
            np.testing.assert_array_equal(getattr(graph, name), getattr(other, name), strict=True)


def test_workers_do_the_work_and_then_the_cache(monkeypatch, folder):
    monkeypatch.setattr(bulk, "make_chunk", functools.wraps(chunk.make_chunk)(lambda _: 1 / 0))
    assert_as_one_by_one()
    assert len(list(folder.iterdir())) == 8
    assert_as_one_by_one(kg.data.MoleculeFeaturizer(canonical=False))
    assert len(list(folder.iterdir())) == 16
    monkeypatch.setattr(bulk, "_chunks", None)
    assert_as_one_by_one()


def test_another_version_reads_nothing_old(monkeypatch, folder):
    assert_as_one_by_one()
    monkeypatch.setattr(chunk_cache, "CHUNK_VERSION", 2)
    assert_as_one_by_one()
    assert len(list(folder.iterdir())) == 16


def test_damage_is_mended_and_a_killed_writer_cleared(folder):
    assert_as_one_by_one()
    first, second, third, *_ = folder.iterdir()
    first.write_bytes(first.read_bytes()[:100])
    second.write_bytes(b"")
    third.write_bytes(third.read_bytes()[:400] + bytes(400) + third.read_bytes()[800:])
    for name in ("old", "new"):
        (folder / f".partial-{name}").mkdir()
    os.utime(folder / ".partial-old", (0, 0))
    assert_as_one_by_one()
    assert all(chunk.read_chunk(path.read_bytes())[1] for path in (first, second, third))
    assert [path.name for path in folder.glob(".partial-*")] == [".partial-new"]


def test_two_writers(folder):
    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        list(pool.map(assert_as_one_by_one, [FEATURIZER] * 2))
    assert sum(len(chunk.read_chunk(path.read_bytes())[1]) for path in folder.iterdir()) == 30


def test_the_cache_is_bounded(monkeypatch, folder):
    monkeypatch.setattr(chunk_cache, "MOST_BYTES", 5000)
    assert_as_one_by_one()
    assert 0 < sum(path.stat().st_size for path in folder.iterdir()) <= 5000


def test_no_cache_and_dead_workers_cost_only_time(monkeypatch, folder, caplog):
    monkeypatch.setattr(bulk, "_WORKER", "input(); print(99); print('cut short')")
    folder.write_text("a file in the way")
    with caplog.at_level(logging.WARNING, "kerasgraph"):
        assert_as_one_by_one()
    assert ["process died" in caplog.text, caplog.text.count("not cached")] == [True, 1]
    folder.unlink()
    monkeypatch.setenv("KERASGRAPH_CACHE", "off")
    assert_as_one_by_one()
    assert not folder.exists()


def test_structures_past_the_bound_are_computed_again(monkeypatch):
    expected = list(kg.data.from_smiles(MOLECULES, batch_size=4).batches())
    monkeypatch.setattr(batches, "KEPT_BYTES", 4000)
    data = kg.data.from_smiles(MOLECULES, batch_size=4)
    for _ in range(2):
        np.testing.assert_equal(list(data.batches()), expected)
    kept = sum(array.nbytes for graph in data.graphs for array in graph.cache.values())
    assert 0 < kept <= 4000


def test_shards_make_up_the_batch():
    data = kg.data.from_smiles(MOLECULES, range(12), batch_size=6)
    halves = [data.batches(shard=(index, 2)) for index in range(2)]
    for (x, y, weight), *parts in zip(data.batches(row_multiple=2), *halves, strict=True):
        for name, array in x.items():
            np.testing.assert_array_equal(np.concatenate([p[0][name] for p in parts]), array)
        np.testing.assert_array_equal(np.concatenate([p[1] for p in parts]), y)
        np.testing.assert_array_equal(np.concatenate([p[2] for p in parts]), weight)


@pytest.mark.parametrize("size", [1, 2, 3, 50])
def test_a_table_in_parts(tmp_path, size):
    path = tmp_path / "table.csv"
    path.write_text('sep=;\nTitle\nsmiles;;;y\nC;;;1\n\n"C\nC";;;2\nCCC;;late\n', "utf-16")
    whole, parts = read_table(path), list(read_parts(path, size))
    assert whole.rows == [["C", "", "1"], ["C\nC", "", "2"], ["CCC", "late", ""]]
    assert [row for part in parts for row in part.rows] == whole.rows
    assert [line for part in parts for line in part.lines] == [4, 6, 8]
    assert {tuple(part.header) for part in parts} == {("smiles", "", "y")}
