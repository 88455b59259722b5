import pickle

import numpy as np
import pytest
from helpers import BACKEND, MOLECULES, TINY, assert_close, randomize, run_python

import kerasgraph as kg
from kerasgraph.models import GraphClassifier, GraphEnsemble, GraphRegressor, NodeClassifier

pytestmark = pytest.mark.slow

ALONE = """
import pathlib, pickle, sys
sys.modules["kerasgraph"] = sys.modules["keras"] = None  # importing either now fails
import tensorflow as tf
for folder in map(pathlib.Path, sys.argv[1:]):
    batch, graphs = pickle.loads((folder / "given.pickle").read_bytes())
    model = tf.saved_model.load(folder)
    results = model.serve(batch).numpy(), [model.serve_graph(graph).numpy() for graph in graphs]
    (folder / "results.pickle").write_bytes(pickle.dumps(results))
"""
MODELS = {
    "graphormer": lambda: GraphRegressor.from_preset("graphormer_small", gfsa=True, **TINY),
    "ensemble": lambda: GraphEnsemble(
        [GraphClassifier.from_preset("gradformer_small", descriptors="TPSA", **TINY) for _ in "ab"]
    ),
    "nodes": lambda: NodeClassifier.from_preset("gradformer_molhiv", random_walk_dim=4, **TINY),
}


def check(names, folder):
    expected = {}
    for name in names:
        model = randomize(MODELS[name]())
        tasks = getattr(model, "members", [model])
        data = tasks[0].as_dataset(kg.data.from_smiles(MOLECULES, np.arange(12) % 2))
        for task in tasks:
            task.start_training(data)
        model.export(folder / name)
        inputs = tasks[0].batches(data)[0][0]
        batch, graphs = {key: inputs[key] for key in tasks[0].input}, []
        for row, graph in enumerate(data.graphs):
            some = slice(None, None, 1 + row % 2)  # both directions, or one
            graphs.append({"node_features": graph.node_features})
            graphs[-1]["edge_index"] = graph.edge_index[:, some]
            graphs[-1]["edge_features"] = graph.edge_features[some]
            if "descriptors" in batch:
                graphs[-1]["descriptors"] = data.descriptors(["TPSA"])[row]
        (folder / name / "given.pickle").write_bytes(pickle.dumps((batch, graphs)))
        each = [np.atleast_2d(row) for row in model.predict(data, verbose=0)]
        expected[name] = model.predict_on_batch(batch), each
    run_python(ALONE, *(folder / name for name in names))
    for name, results in expected.items():
        assert_close(pickle.loads((folder / name / "results.pickle").read_bytes()), results, 1e-4)


def test_a_saved_model_needs_only_tensorflow(tmp_path):
    check(MODELS, tmp_path)


@pytest.mark.contract
@pytest.mark.skipif(BACKEND == "tensorflow", reason="the test above covers TensorFlow")
def test_the_other_backends_export_too(tmp_path):
    check(["graphormer"], tmp_path)


def test_the_laplacian_inside_equals_the_hosts():
    import tensorflow as tf

    from kerasgraph.backend.saved_model import one_graph

    graph = kg.data.MoleculeFeaturizer()("CCC(C)CCO")
    arrays = {"node_features": graph.node_features, "edge_index": graph.edge_index}
    inside = one_graph(arrays, {"laplacian": tf.TensorSpec((1, None, 2))}, 510)["laplacian"]
    assert_close(inside.numpy(), kg.data.laplacian_vectors(graph, 2))
