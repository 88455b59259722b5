import keras
import numpy as np
import pytest
from helpers import JIT, assert_close, randomize, run_python, to_numpy
from keras import ops
from node_helpers import communities

import kerasgraph as kg
from kerasgraph.search import GASSIP, NodeClassifier, retrain

GRAPH = communities()


@keras.saving.register_keras_serializable("tests")
class Gated(kg.search.Operation):
    def build(self, input_shape):
        self.gate = self.add_weight(shape=input_shape[-1:], initializer="ones")

    def call(self, h, edges):
        return h + self.gate * edges.sum(h, edges.normalized(edges.degree))


def small(**options):
    return GASSIP(**{"operations": ["gcn", "linear"], "hidden_dim": 16, "warmup": 3, **options})


def decided(picks, **options):
    """An untrained search with random weights that is sure of these candidates."""
    search = GASSIP(hidden_dim=12, num_layers=len(picks), edge_sparsity=0, **options)
    search.adapt(GRAPH)
    alpha = [
        100.0 * (name == pick)
        for pick, shares in zip(picks, search.probabilities, strict=True)
        for name in shares
    ]
    search.alpha.assign([*alpha, 0.0])
    return randomize(search)


def outputs(model, graph=GRAPH):
    return to_numpy(model(model.inputs_of(graph)))


@pytest.mark.contract
def test_a_search_finds_the_graph_useful_and_its_false_edges():
    graph = communities(150)
    search = small(edge_sparsity=0.15, warmup=20)
    logs = search.fit(graph, epochs=90, verbose=0).history
    assert search.jit_compile == JIT
    assert {"loss", "accuracy", "val_loss", "val_accuracy", "structure_loss"} <= set(logs)
    assert len(set(logs["edge_mask"][:20])) == 1 and logs["edge_mask"][20] != logs["edge_mask"][0]
    model, sparser = search.derive()
    assert "gcn" in model.architecture and type(model).train_step is keras.Model.train_step
    assert sparser.num_edges == graph.num_edges - np.ceil(0.15 * graph.num_edges)
    false = [np.mean(np.not_equal(*g.labels[g.edges].T)) for g in (graph, sparser)]
    assert false[1] < 0.7 * false[0]
    trained = retrain(model, sparser, epochs=100)
    assert trained.accuracy(sparser) > 0.9
    assert trained.evaluate(sparser, verbose=0)[1] == pytest.approx(trained.accuracy(sparser))
    best = max(trained.history.history["val_accuracy"])
    assert trained.accuracy(sparser, "val") == pytest.approx(best)


@pytest.mark.contract
def test_a_saved_search_goes_on_as_an_unbroken_one(tmp_path):
    graph = communities(sparse=True)
    search = small(operations=[Gated, "linear"], dropout=0.0, warmup=1)
    checkpoint = keras.callbacks.ModelCheckpoint(tmp_path / "search.keras")
    search.fit(graph, epochs=3, callbacks=[checkpoint], verbose=0)
    loaded = kg.load_model(tmp_path / "search.keras")
    with pytest.raises(ValueError, match=r"derive\(graph\)"):
        loaded.derive()
    assert_close(outputs(loaded.derive(graph)[0], graph), outputs(search.derive()[0], graph))
    for each in (search, loaded):
        each.fit(graph, epochs=2, verbose=0)
    assert_close(loaded.get_weights(), search.get_weights())


@pytest.mark.slow
def test_backup_and_restore(tmp_path):
    def stop(epoch, logs):
        if epoch == 4:
            raise KeyboardInterrupt

    backup = keras.callbacks.BackupAndRestore(tmp_path / "backup")
    with pytest.raises(KeyboardInterrupt):
        callbacks = [backup, keras.callbacks.LambdaCallback(on_epoch_begin=stop)]
        small(edge_sparsity=0).fit(GRAPH, epochs=6, callbacks=callbacks, verbose=0)
    search = small(edge_sparsity=0)
    assert search.fit(GRAPH, epochs=6, callbacks=[backup], verbose=0).epoch == [4, 5]
    assert search.epochs_done.numpy() == search.optimizer.iterations.numpy() == 6


def test_the_architecture_follows_adam_on_the_validation_loss():
    search = small(edge_sparsity=0, warmup=0, architecture_rate=0.1)
    search.compile(keras.optimizers.SGD(0.0), run_eagerly=True)
    search.fit(GRAPH, epochs=3, verbose=0)
    inputs = keras.tree.map_structure(ops.array, search.inputs_of(GRAPH))
    val = GRAPH.part("val")

    def loss(alpha):
        logits = ops.take(search.logits(inputs, search.mixtures(alpha)), val, 0)
        each = ops.sparse_categorical_crossentropy(
            GRAPH.labels[val], logits * ops.exp(alpha[-1]), from_logits=True
        )
        return ops.mean(each)

    alpha, adam = keras.Variable(ops.zeros((5,))), keras.optimizers.Adam(0.1, 0.5, epsilon=1e-12)
    for _ in range(3):
        adam.apply([kg.backend.value_and_gradient(loss, kg.backend.read(alpha))[1]], [alpha])
    assert_close(search.alpha, alpha, 1e-3)


@pytest.mark.slow
def test_training_draws_architectures_by_their_shares():
    search = small(edge_sparsity=0, architecture_rate=0)
    search.adapt(GRAPH)
    search.alpha.assign(np.log([1, 3, 2, 3, 1]))
    drawn = []

    def record(epoch, logs):
        drawn.append(np.outer(*map(to_numpy, search.choices(training=True)[0])))

    callbacks = [keras.callbacks.LambdaCallback(on_epoch_end=record)]
    search.fit(GRAPH, epochs=60, callbacks=callbacks, verbose=0)
    assert_close(np.mean(drawn, 0), np.outer([0.25, 0.75], [0.4, 0.6]), 0.05)


@pytest.mark.slow
def test_sam_trains_the_supernet():
    search = small(curriculum=False, top_k=1)
    search.compile(kg.optimizers.SAM(keras.optimizers.Adam(0.01)), jit_compile=JIT)
    logs = search.fit(GRAPH, epochs=30, verbose=0).history
    assert logs["gradient_passes"][-1] == 2 and logs["val_loss"][-1] < logs["val_loss"][0]


@pytest.mark.parametrize("picks", [("sage", "skip", "appnp"), ("gat", "gin", "arma")])
@pytest.mark.parametrize("pruning", ["structured", "unstructured"])
def test_an_unpruned_derived_model_equals_the_supernet(picks, pruning):
    search = decided(picks, pruning=pruning)
    model = search.derive(GRAPH, weight_sparsity=0)[0]
    assert model.architecture == [pick for pick in picks if pick != "skip"]
    assert_close(outputs(model), outputs(search))


@pytest.mark.slow
def test_finalists_are_the_likeliest_and_ranked_by_validation():
    search = GASSIP(["gcn", "skip", "appnp"], edge_sparsity=0, weight_sparsity=0)
    search.adapt(GRAPH)
    search.alpha.assign([0, 0, 1, 0])
    found = kg.search.retrain_finalists(search, GRAPH, epochs=2)
    assert {x.rank: x.model.architecture[1] for x in found} == {0: "appnp", 1: "gcn"}
    assert found[0].val_accuracy == max(x.model.accuracy(GRAPH, "val") for x in found)
    with pytest.raises(ValueError, match="There are 2 architectures"):
        search.derive(GRAPH, rank=2)


def test_structured_pruning_drops_the_closed_units():
    search = decided(("sage", "gated", "gcn"), operations=["sage", Gated(), "gcn"])
    for layer, closed in zip(search.stack, ([0, 3, 4, 7, 9], [1, 2, 3, 5, 8, 11]), strict=False):
        layer.scores.assign(np.where(np.isin(range(12), closed), -40, layer.scores.numpy()))
    whole = search.derive(GRAPH, weight_sparsity=0)[0].num_parameters
    stored = 10 + (5 * 14 + 7) + (7 * 6 + 6 + 6) + (6 * 3 + 3)
    model = search.derive(GRAPH, weight_sparsity=1 - (stored + 0.5) / whole)[0]
    assert [tuple(layer.kernel.shape) for layer in model.stack] == [(5, 14), (7, 6), (6, 3)]
    assert model.num_parameters == model.count_params() == stored
    assert_close(outputs(model), outputs(search))
    with pytest.warns(UserWarning, match="out of reach"):
        assert search.derive(GRAPH, weight_sparsity=0.99)[0].arguments["widths"] == [1, 1]


@pytest.mark.contract
def test_unstructured_zeros_survive_retraining_and_saving(tmp_path):
    search = decided(("gcn", "sage"), pruning="unstructured", weight_sparsity=0.75)
    model = retrain(search.derive(GRAPH)[0], GRAPH, epochs=3)
    model.save(tmp_path / "model.keras")
    loaded = kg.load_model(tmp_path / "model.keras")
    kernels = np.concatenate([layer.kernel.numpy().ravel() for layer in loaded.stack])
    assert np.mean(kernels == 0) == 0.75
    assert loaded.num_parameters == search.derive(GRAPH, weight_sparsity=0)[0].num_parameters
    assert_close(outputs(loaded), outputs(model))


@pytest.mark.slow
def test_a_derived_model_opens_in_a_new_process(tmp_path):
    model = decided(("gat", "appnp")).derive(GRAPH)[0]
    model.save(tmp_path / "model.keras")
    np.savez(tmp_path / "graph.npz", GRAPH.features, GRAPH.edges)
    code = (
        "import sys, keras, numpy as np, kerasgraph as kg; folder = sys.argv[1];"
        "graph = kg.data.NodeGraph(*np.load(folder + '/graph.npz').values());"
        "np.save(folder + '/out', keras.saving.load_model(folder + '/model.keras').predict(graph))"
    )
    run_python(code, tmp_path)
    assert_close(np.load(tmp_path / "out.npy"), outputs(model))


@pytest.mark.contract
def test_a_model_works_on_other_graphs_and_under_a_mixed_policy():
    keras.config.set_dtype_policy("mixed_float16")
    model = NodeClassifier(["gat", "arma"], 4)
    assert np.isfinite(model.fit(GRAPH, epochs=2, verbose=0).history["loss"]).all()
    alone = model.predict(communities(21).with_edges([]), verbose=0)
    assert alone.dtype == "float32"
    assert_close(alone.sum(1), np.ones(21))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: GASSIP(edge_sparsity=10), "edge_sparsity.*fraction"),
        (lambda: GASSIP(edge_rate=-1), "edge_rate"),
        (lambda: GASSIP(["gcn", "gcm"]), "must be one of"),
        (lambda: GASSIP(["appnp"]), "a candidate for each"),
        (lambda: GASSIP(GRAPH), "goes to `fit`"),
        (lambda: small().fit(np.eye(3)), "takes a kerasgraph.data.NodeGraph"),
        (lambda: small().fit(GRAPH.with_edges([(1, 1)])), "no edge"),
        (lambda: small().fit(GRAPH.with_random_split((1, 0, 0))), "'val' split is empty"),
        (lambda: decided(["gcn"] * 2).derive(communities(seed=1)), "other edges"),
        (lambda: decided(["gcn"] * 2).derive(GRAPH, edge_sparsity=0.1), "learned no mask"),
        (lambda: decided(["gcn"] * 2).predict(communities(sparse=True)), "reads 5 features"),
        (lambda: NodeClassifier(["gcn"]).predict(GRAPH), "has seen no graph"),
        (lambda: NodeClassifier(["gcn"], [4]), "a width for each"),
        (lambda: GASSIP.from_config({**small().get_config(), "format_version": 2}), "upgrade"),
    ],
)
def test_bad_input(make, message):
    with pytest.raises(ValueError, match=message):
        make()
