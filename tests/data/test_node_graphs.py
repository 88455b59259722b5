import contextlib
import os
import pickle
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from node_helpers import communities
from scipy import sparse

import kerasgraph as kg
from kerasgraph.data import NodeGraph

NODES = (
    "id,label,split,mass,charged\nx,10,train,1.5,no\n07,2,Valid,2,yes\n7,,,3,no\nz,2,test,4,no\n"
)
EDGES = "source,target\nx,07\n07,x\n7,7\n7,x\n"


def read(folder, nodes=NODES, edges=EDGES, encoding="utf-8"):
    for name, text in (("nodes.csv", nodes), ("edges.csv", edges)):
        (folder / name).write_text(text, encoding)
    return kg.data.read_node_csv(folder / "nodes.csv", folder / "edges.csv")


def contents(graph):
    features = sparse.coo_array(graph.features).toarray()
    arrays = (features, graph.edges, graph.labels, *graph.parts.values())
    return [graph.class_names, *(array.tolist() for array in arrays)]


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))))
def test_edges_are_stored_once_however_they_come(pairs):
    expected = sorted({tuple(sorted(pair)) for pair in pairs if pair[0] != pair[1]})
    matrix = sparse.coo_matrix((np.ones(len(pairs)), np.array(pairs, int).reshape(-1, 2).T), (6, 6))
    for edges in (pairs, [pair[::-1] for pair in pairs] + pairs, matrix):
        assert list(map(tuple, NodeGraph(np.eye(6), edges).edges.tolist())) == expected


def test_features_are_sparse_only_where_that_pays():
    assert sparse.issparse(NodeGraph(np.eye(20), []).features)
    assert isinstance(NodeGraph(sparse.eye(3), []).features, np.ndarray)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"edges": [(0, 1), (2, 3)]}, r"Edge 1, \[2, 3\], leads to an unknown node"),
        ({"edges": [[0, 1, 2], [1, 2, 0]]}, r"shape \(edges, 2\)"),
        ({"edges": sparse.eye(4)}, "adjacency matrix is"),
        ({"features": [[1], [np.nan], [2]]}, "Feature 0 of node 1 is nan"),
        ({"labels": [0, 0.5, 1]}, "numbered from 0"),
        ({"labels": np.eye(3)}, r"shape \(3,\)"),
        ({"train": [0, 1], "test": [1]}, "Node 1 is in both train and test"),
        ({"val": [3]}, "`val` must be"),
        ({"ids": "aab"}, "different names"),
    ],
)
def test_a_bad_graph(changes, message):
    with pytest.raises(ValueError, match=message):
        NodeGraph(**{"features": np.eye(3), "edges": [], "labels": [0, 1, 0], **changes})


def test_tables(tmp_path):
    graph = read(tmp_path)
    features, edges = [[1.5, 0], [2, 1], [3, 0], [4, 0]], [[0, 1], [0, 2]]
    assert contents(graph) == [["2", "10"], features, edges, [1, 0, -1, 0], [0], [1], [3]]
    assert graph.ids == ["x", "07", "7", "z"]
    assert graph.notes == ["Set aside 1 self-loop(s).", "Merged 1 reversed or repeated edge(s)."]
    saved = (
        NODES.replace(",", ";").replace("1.5", "1,5").replace("10", "10.0").replace(";;", ";-1;")
    )
    edges = "Target\tSOURCE\n07\tx\n\nx\t7\n"
    assert contents(read(tmp_path, "My graph\n" + saved, edges, "utf-16")) == contents(graph)


def test_likely_slips_are_noted(tmp_path):
    nodes = NODES.replace("x,10", "x,Tea.").replace("z,2", "z,tea") + "Total,,,10.5,no\n"
    assert read(tmp_path, nodes).notes[2:] == [
        "The labels 'Tea.' and 'tea' look alike, and are two classes.",
        "1 node(s) have neither a label nor an edge, such as 'Total'.",
    ]


def test_without_a_split_column_the_labelled_nodes_are_dealt(tmp_path):
    nodes = "id,label,a\n" + "".join(f"{n},{['-1', '1', 'NA'][n % 3]},{n}\n" for n in range(12))
    graph = read(tmp_path, nodes, "source,target,weight\n0,1,5\n")
    assert [len(nodes) for nodes in graph.parts.values()] == [4, 2, 2]
    assert "'weight' are not used" in graph.notes[0] and "random" in graph.notes[-1]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\n7,x", "\n7,y", "edges.csv, line 5: the target 'y' is an unknown node"),
        ("z,", "x,", "line 5: id 'x' is on line 2 too"),
        ("z,", ",", "line 5: the node has no id"),
        ("test", "tset", "line 5, column 'split'"),
        (",3,", ",,", "line 4, column 'mass': a feature must be a number"),
        (",3,", ",inf,", "line 4, column 'mass'"),
        ("yes", "maybe", "column 'charged': a feature must be a number"),
        ("mass", "", "column 4 has no name"),
        ("source", "from", "no column 'source'"),
    ],
)
def test_a_bad_table(tmp_path, old, new, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, NODES.replace(old, new), EDGES.replace(old, new))


@given(
    st.integers(0, len(NODES + EDGES)), st.integers(0, 9), st.text('",;\n\t-1e.x\0²', max_size=4)
)
def test_damaged_tables_give_a_graph_or_a_message(tmp_path_factory, start, length, text):
    both = NODES + EDGES
    both = both[:start] + text + both[start + length :]
    try:
        graph = read(tmp_path_factory.mktemp("fuzz"), both[: len(NODES)], both[len(NODES) :])
    except ValueError as error:
        assert ".csv" in str(error)
    else:
        assert len(graph.labels) == len(graph.ids) == graph.num_nodes


@pytest.mark.parametrize(
    ("name", "sizes"),
    [
        ("Cora", (2708, 5278, 1433, 7, 140, 500, 1000)),
        ("citeseer", (3327, 4552, 3703, 6, 120, 500, 1000)),
        ("cs", (18333, 81894, 6805, 15, 9166, 4584, 4583)),
    ],
)
def test_public_graphs(shared, name, sizes):
    graph = kg.data.load(name)
    found = graph.num_nodes, graph.num_edges, graph.num_features, graph.num_classes
    assert (*found, *map(len, graph.parts.values())) == sizes
    assert np.mean(np.equal(*graph.labels[graph.edges].T)) > 0.7  # rows in the right order


@pytest.mark.peer
def test_planetoid_and_the_adapter_against_pyg(shared):
    from torch_geometric.io import read_planetoid_data

    folder = shared / "data/planetoid"
    theirs = kg.data.node_graph_from_pyg(read_planetoid_data(str(folder), "cora"))
    assert contents(theirs) == contents(kg.data.read_planetoid(folder, "cora"))


@pytest.mark.peer
def test_from_spektral():
    import spektral

    graph = communities()
    adjacency = sparse.csr_matrix((np.ones(graph.num_edges), graph.edges.T), (60, 60))

    class One(spektral.data.Dataset):
        mask_tr, mask_va, mask_te = (np.isin(range(60), nodes) for nodes in graph.parts.values())

        def read(self):
            one_hot = np.eye(3)[graph.labels]
            return [spektral.data.Graph(graph.features, adjacency + adjacency.T, y=one_hot)]

        def download(self):
            pass

    assert contents(kg.data.node_graph_from_spektral(One())) == contents(graph)


class Trap:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_planetoid_files_are_not_run_or_trusted(shared, tmp_path):
    for path in (shared / "data/planetoid").glob("ind.cora.*"):
        shutil.copyfile(path, tmp_path / path.name)
    file = tmp_path / "ind.cora.tx"
    good, rng = file.read_bytes(), np.random.default_rng(0)
    for content, message in [
        (pickle.dumps(Trap(tmp_path / "ran")), "holds more than data"),
        (pickle.dumps(np.array([None])), "damaged"),
        (good[:999], "ind.cora.tx is damaged"),
        ((tmp_path / "ind.cora.allx").read_bytes(), "do not fit together"),
    ]:
        file.write_bytes(content)
        with pytest.raises(ValueError, match=message):
            kg.data.read_planetoid(tmp_path, "cora")
    assert not (tmp_path / "ran").exists()
    for place in rng.integers(400, size=15):
        file.write_bytes(good[:place] + rng.bytes(1) + good[place + 1 :])
        with contextlib.suppress(ValueError):
            assert kg.data.read_planetoid(tmp_path, "cora").num_nodes == 2708
