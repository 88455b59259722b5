"""One contract for every layer."""

import keras
import numpy as np
import pytest
from helpers import JIT, assert_close, randomize, to_numpy, weight_gradients
from keras import ops

import kerasgraph as kg
from kerasgraph import layers

pytestmark = pytest.mark.contract

SMILES = ["CCO", "c1ccccc1O", "C", "CC#N", "CCCCCCCCC"]
BATCH = kg.data.from_smiles(SMILES).batches(batch_size=3)[0][0]
ROWS, NODES = BATCH["graph_ids"].shape
_rng = np.random.default_rng(0)
BATCH["x"] = _rng.normal(size=(ROWS, NODES, 8)).astype("float32")
BATCH["bias"] = _rng.normal(size=(ROWS, 2, NODES, NODES)).astype("float32")
BATCH["edges"] = _rng.normal(size=(*BATCH["edge_mask"].shape, 8)).astype("float32")
BATCH["flat"] = BATCH["x"][:, 0]
CONV = "x edge_index edges edge_mask"

# A layer, its positional inputs, and `keyword=input` pairs.
CASES = [
    (lambda: layers.GraphAttention(2, 4), "x x attention_bias=bias score_scale=bias"),
    (lambda: layers.GraphFilterAttention(2, 4, order=4, learn=["wk"]), "x x"),
    (lambda: layers.CachedGraphFilterAttention(2, 4, exact=True), "x x"),
    (lambda: layers.DecayMaskAttention(2, 4, decay=0.7, slope=0.1), "x x distances=distances"),
    (lambda: layers.DecayMask(2, 0.5, 1.5, 0.1), "distances"),
    (lambda: layers.FeatureEmbedding([119] * 9, 8), "node_features"),
    (lambda: layers.FeatureEmbedding([5, 6, 2], 8), "edge_features"),
    (lambda: layers.FeatureEmbedding(20, 8), "random_walk"),
    (lambda: layers.CentralityEncoding(8, 2), "degrees"),
    (lambda: layers.SpatialEncoding(2, 3, 0.5), "distances"),
    (lambda: layers.EdgeEncoding([5, 6, 2], 2), "edge_features path_edges"),
    (lambda: layers.GraphToken(), "x bias graph_ids graph_mask"),
    (lambda: layers.SameGraphBias(), "graph_ids"),
    (lambda: layers.GraphReadout("sum"), "x graph_ids graph_mask"),
    (lambda: layers.GraphNormalization("batch", 0.5), "x padding_mask typical"),
    (lambda: layers.GINConv(4), "x edge_index edge_mask"),
    (lambda: layers.GINEConv(4), CONV),
    (lambda: layers.GatedGCNConv(4, "batch"), CONV),
    (lambda: layers.GraphormerBlock(2, 8, normalize_first=True, gfsa={"order": 3}), "x bias"),
    (lambda: layers.GradformerBlock(2, 8, local_conv="gatedgcn", update_edges=True), CONV),
    (lambda: layers.TargetScaling(), "flat"),
    (lambda: layers.DescriptorScaling(), "x"),
    (lambda: layers.RandomSigns(), "x"),
    (lambda: layers.DecayMaskAttention(2, 4, decay_on="weights"), "x x distances=distances"),
]
each_case = pytest.mark.parametrize(
    ("make", "signature"), CASES, ids=[type(make()).__name__ for make, _ in CASES]
)


def call(layer, signature, inputs):
    words = [word.partition("=") for word in signature.split()]
    keywords = {name: inputs[source] for name, _, source in words if source}
    return layer(*[inputs[name] for name, _, source in words if not source], **keywords)


def inputs_of(signature):
    return {name: BATCH[name] for name in (word.split("=")[-1] for word in signature.split())}


def symbolic_shape(name):
    """An input's shape, with `None` for the numbers of nodes, edges and graphs."""
    varying = {"bias": (1, 2), "distances": (0, 1), "path_edges": (0, 1), "flat": ()}.get(
        name, (0,)
    )
    return [None if axis in varying else size for axis, size in enumerate(BATCH[name].shape[1:])]


def test_every_layer_has_a_case():
    covered = {type(make()).__name__ for make, _ in CASES}
    assert covered == set(layers.__all__) - {"EncoderBlock"}


@each_case
def test_compiles_with_unknown_sizes_and_survives_saving(make, signature, tmp_path):
    arrays, layer = inputs_of(signature), make()
    symbols = {
        name: keras.Input(symbolic_shape(name), dtype=array.dtype.name, name=name)
        for name, array in arrays.items()
    }
    model = randomize(keras.Model(symbols, call(layer, signature, symbols)))
    eager = to_numpy(
        call(layer, signature, keras.tree.map_structure(ops.convert_to_tensor, arrays))
    )
    for symbol, value in zip(model.outputs, keras.tree.flatten(eager), strict=True):
        assert all(a in (None, b) for a, b in zip(symbol.shape, value.shape, strict=True))
    model.jit_compile = JIT
    assert_close(model.predict_on_batch(arrays), eager, 1e-4)
    assert type(layer).from_config(layer.get_config()).get_config() == layer.get_config()
    model.save(tmp_path / "model.keras")
    assert_close(kg.load_model(tmp_path / "model.keras")(arrays), eager)


@each_case
@pytest.mark.parametrize("policy", ["float32", "mixed_bfloat16", "mixed_float16"])
def test_every_weight_gets_a_finite_gradient(make, signature, policy):
    keras.config.set_dtype_policy(policy)
    layer = make()
    tensors = keras.tree.map_structure(ops.convert_to_tensor, inputs_of(signature))
    output = keras.tree.flatten(call(layer, signature, tensors))[0]
    assert keras.backend.standardize_dtype(output.dtype) == layer.compute_dtype

    def loss():
        outputs = keras.tree.flatten(call(layer, signature, tensors))
        return sum(ops.mean(ops.sin(ops.cast(output, "float32"))) for output in outputs)

    if randomize(layer).trainable_weights:
        for weight, gradient in zip(
            layer.trainable_weights, weight_gradients(layer, loss), strict=True
        ):
            assert np.isfinite(to_numpy(gradient)).all(), weight.path
            assert to_numpy(gradient).any() or weight.path.endswith("key/bias"), weight.path
