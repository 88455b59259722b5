import gzip
import http.server
import zipfile

import numpy as np
import pytest
from helpers import serve

import kerasgraph as kg
from kerasgraph.data import catalog

TOY = {
    "A": "1, 2\n2, 1\n3, 4\n4, 5\n",
    "graph_indicator": "1\n1\n2\n2\n2\n",
    "graph_labels": "1\n-1\n",
    "node_labels": "7\n3\n3\n3\n9\n",
    "node_attributes": "0.5\n1\n1\n1\n2\n",
}


class Handler(http.server.SimpleHTTPRequestHandler):
    def send_header(self, name, value):
        cut_short = name == "Content-Length" and "HIV" in self.path
        super().send_header(name, "9999" if cut_short else value)

    def log_message(self, *args):
        pass


@pytest.fixture
def upstream(tmp_path, monkeypatch):
    """A folder that stands in for all hosts. Downloads land in `tmp_path / "cache"`."""
    (tmp_path / "upstream").mkdir()
    monkeypatch.delenv("KERASGRAPH_DATA", raising=False)
    monkeypatch.setattr("pooch.os_cache", lambda name: tmp_path / "cache")
    with serve(Handler, directory=tmp_path / "upstream") as address:
        for host in ("MOLECULENET", "TU", "PLANETOID", "COAUTHOR"):
            monkeypatch.setattr(catalog, f"{host}_URL", address)
        yield tmp_path / "upstream"


def test_a_download_is_unpacked_and_kept(upstream):
    (upstream / "sider.csv.gz").write_bytes(gzip.compress(b"smiles,a,b\nC,1,0\n"))
    assert kg.data.load("SIDER").target_names == ["a", "b"]
    (upstream / "sider.csv.gz").unlink()
    assert kg.data.load("sider").num_graphs == 1


def test_the_named_folder_comes_first(upstream, tmp_path, monkeypatch):
    (upstream / "BBBP.csv").write_text("smiles,p_np\nC,1\n")
    assert kg.data.load("bbbp").smiles == ["C"]
    (tmp_path / "mine/moleculenet").mkdir(parents=True)
    (tmp_path / "mine/moleculenet/BBBP.csv").write_text("smiles,p_np\nN,1\n")
    monkeypatch.setenv("KERASGRAPH_DATA", str(tmp_path / "mine"))
    assert kg.data.load("bbbp").smiles == ["N"]


@pytest.mark.parametrize("name", ["esol", "hiv", "bbbp", "tox21", "MUTAG"])
def test_a_failed_download_leaves_nothing(upstream, tmp_path, name):
    (upstream / "HIV.csv").write_text("smiles,HIV_active\nC,1\n")
    (upstream / "BBBP.csv").write_text("<html>\nSign in\n</html>")
    (upstream / "tox21.csv.gz").write_bytes(gzip.compress(b"smiles,a\nC,1\n")[:15])
    (upstream / "MUTAG.zip").write_text("no archive")
    with pytest.raises(OSError, match=r"Could not download.*KERASGRAPH_DATA"):
        kg.data.load(name)
    assert not list((tmp_path / "cache").glob("*/*"))


def test_a_tu_archive(upstream, tmp_path):
    with zipfile.ZipFile(upstream / "TOY.zip", "w") as archive:
        for part, text in TOY.items():
            archive.writestr(f"TOY/TOY_{part}.txt", text)
        archive.writestr("../../outside.txt", "")
    data = kg.data.load("tu/TOY")
    assert data.labels.ravel().tolist() == [1, 0] and data.class_names == ["-1", "1"]
    assert data.graphs[1].node_features.ravel().tolist() == [0, 0, 2]
    assert data.graphs[1].edge_index.tolist() == [[0, 1, 1, 2], [1, 0, 2, 1]]
    assert [path.parent.name for path in tmp_path.rglob("outside.txt")] == ["TOY"]
    floats = kg.data.load("tu/TOY", use_attributes=True)
    assert floats.graphs[0].node_features.tolist() == [[0, 1, 0, 0.5], [1, 0, 0, 1]]

    (tmp_path / "cache/tu/TOY/TOY_A.txt").write_text("1, 2\n2, 3\n")
    with pytest.raises(ValueError, match=r"TOY_A\.txt, line 2"):
        kg.data.load("tu/TOY")


def test_an_unknown_name():
    with pytest.raises(ValueError, match=r"Known: .*esol"):
        kg.data.load("../esol")


@pytest.mark.filterwarnings("ignore::kerasgraph.data.InvalidRowsWarning")
@pytest.mark.parametrize(
    ("name", "rows", "tasks", "missing"),
    [
        ("bace", 1513, 1, 0),
        ("bbbp", 2050, 1, 0),
        ("clintox", 1484, 2, 0),
        ("esol", 1128, 1, 0),
        ("lipophilicity", 4200, 1, 0),
        ("sider", 1427, 27, 0),
        ("tox21", 7831, 12, 16026),
        pytest.param("hiv", 41127, 1, 0, marks=pytest.mark.full),
    ],
)
def test_moleculenet(shared, name, rows, tasks, missing):
    data = kg.data.load(name)
    assert data.labels.shape == (rows, tasks) and np.isnan(data.labels).sum() == missing
    assert len(data.invalid) <= 11


@pytest.mark.parametrize(
    ("name", "graphs", "nodes", "edges"),
    [
        ("NCI1", 4110, 122747, 132753),
        ("PROTEINS", 1113, 43471, 81044),
        ("MUTAG", 188, 3371, 3721),
        ("IMDB-BINARY", 1000, 19773, 96531),
    ],
)
def test_tu_sets(shared, name, graphs, nodes, edges):
    data = kg.data.load(name)
    assert data.num_graphs == graphs and set(data.labels.ravel()) == {0, 1}
    assert sum(graph.num_nodes for graph in data.graphs) == nodes
    assert sum(graph.num_edges for graph in data.graphs) == 2 * edges


def test_node_graphs_download_and_an_error_page_is_not_kept(shared, upstream, tmp_path):
    for name, file in (("pubmed", "ind.pubmed.y"), ("cs", "ms_academic_cs.npz")):
        (upstream / file).write_text("<html>\nSign in\n</html>")
        with pytest.raises(OSError, match="Could not download"):
            kg.data.load(name)
    assert not list((tmp_path / "cache").glob("*/*"))
    for path in (shared / "data/planetoid").glob("ind.cora.*"):
        (upstream / path.name.replace("cora", "pubmed")).write_bytes(path.read_bytes())
    assert kg.data.load("pubmed").num_nodes == 2708
