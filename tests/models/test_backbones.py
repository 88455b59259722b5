import keras
import numpy as np
import pytest
from helpers import JIT, MOLECULES, TINY, assert_close, chain, randomize

import kerasgraph as kg
from kerasgraph.models import GradformerBackbone, GraphormerBackbone

pytestmark = pytest.mark.contract

TWO = {**TINY, "num_layers": 2}
VARIANTS = {
    "graphormer": lambda: GraphormerBackbone(**TWO, gfsa=True),
    "gine": lambda: GradformerBackbone(**TWO, gfsa=[1], pooling="sum"),
    "gatedgcn": lambda: GradformerBackbone(
        **TWO, local_conv="gatedgcn", norm="batch", random_walk_dim=4
    ),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_outputs_ignore_padding_batch_mates_and_spelling(variant):
    model = randomize(VARIANTS[variant](), 0.2)
    model.jit_compile = JIT
    together = model.predict([*MOLECULES, "C" * 70])
    assert len(np.unique(together["graph_output"].round(3), axis=0)) == len(MOLECULES) + 1
    for row, smiles in {
        0: "OCC",
        2: "C",
        3: "[Cl-].[Na+]",
        6: "N[C@@H](C)C(=O)O",
        8: "C1C2CCC1CC2",
    }.items():
        alone = model.predict([smiles])
        assert_close(alone["graph_output"][0], together["graph_output"][row], 1e-4)
        assert_close(alone["node_output"][0], together["node_output"][row], 1e-4)


@pytest.mark.parametrize("kind", [GraphormerBackbone, GradformerBackbone])
@pytest.mark.parametrize("with_edges", [False, True])
def test_float_graphs_are_permutation_invariant(kind, with_edges):
    rng = np.random.default_rng(0)
    nodes, order = rng.normal(size=(7, 3)), rng.permutation(7)
    tree = np.array([range(1, 7), [rng.integers(0, n) for n in range(1, 7)]])
    edges = rng.normal(size=(6, 2)) if with_edges else None
    graphs = [
        kg.data.Graph(nodes, tree, edges),
        kg.data.Graph(nodes[order], order.argsort()[tree], edges),
    ]
    model = randomize(kind(**TINY, **kg.data.GraphDataset(graphs).schema))
    outputs = model.predict(graphs)
    assert_close(outputs["graph_output"][0], outputs["graph_output"][1], 1e-4)
    assert_close(outputs["node_output"][0][order], outputs["node_output"][1], 1e-4)
    with pytest.raises(ValueError, match="no featurizer"):
        model.predict(["CCO"])


@pytest.mark.parametrize(
    ("gfsa", "expected"), [(False, []), (True, [0, 1, 2]), ("even", [0, 2]), ([1], [1])]
)
def test_gfsa_goes_where_asked(gfsa, expected):
    model = GraphormerBackbone(**{**TINY, "num_layers": 3}, gfsa=gfsa)
    attentions = [model.get_layer(f"block_{index}").attention for index in range(3)]
    assert [
        i for i, layer in enumerate(attentions) if isinstance(layer, kg.layers.GraphFilterAttention)
    ] == expected


def test_without_decay_the_mask_is_the_only_difference():
    masked, plain = (
        randomize(GradformerBackbone(**TWO)),
        GradformerBackbone(**TWO, decay_mask=False),
    )
    for name, weight in plain.weights_by_name().items():
        weight.assign(masked.weights_by_name()[name].numpy())
    expected = plain.predict(MOLECULES[4:6])["graph_output"]
    assert np.abs(masked.predict(MOLECULES[4:6])["graph_output"] - expected).max() > 1e-2
    masked.get_layer("decay_mask").start.assign([99.0, 99.0])
    assert_close(masked.predict(MOLECULES[4:6])["graph_output"], expected)


@pytest.mark.parametrize("decay_on", ["scores", "weights"])
def test_only_the_papers_mask_lets_a_salt_be_seen(decay_on):
    model = randomize(GradformerBackbone(**TINY, decay=0.5, decay_on=decay_on))
    alone, salted = model.predict(["CCO", "CCO.[Na+]"])["node_output"]
    assert (np.abs(salted[:3] - alone).max() < 1e-4) == (decay_on == "weights")
    start = model.get_layer("decay_mask").start.numpy()[:, None]
    assert_close(kg.analysis.decay_masks(model, 5), 0.5 ** np.maximum(np.arange(6) - start, 0))


def test_data_of_another_kind_is_refused():
    with pytest.raises(ValueError, match=r"reads 9 integer node features.*1 float.*schema"):
        GraphormerBackbone(**TINY).predict([chain(3)])
    with pytest.raises(ValueError, match="Graph 1, node 0, has category 5"):
        model = GraphormerBackbone(**TINY, node_schema=[3], edge_schema=None)
        model.predict([kg.data.Graph([1]), kg.data.Graph([5])])


@pytest.mark.parametrize(
    "options", [{"num_heads": 3}, {"gfsa": [1]}, {"num_layers": 0}, {"pooling": "max"}]
)
def test_bad_arguments(options):
    with pytest.raises(ValueError, match="(?i)" + next(iter(options))):
        GraphormerBackbone(**{**TINY, **options})


def test_a_users_own_model_trains_on_a_dataset_without_its_padding():
    class Own(keras.Model):
        def __init__(self):
            super().__init__()
            self.backbone, self.head = GradformerBackbone(**TINY), keras.layers.Dense(1)

        def call(self, x):
            return self.head(self.backbone(x)["graph_output"])

    data, model = kg.data.from_smiles(MOLECULES, np.arange(12.0)), Own()
    model.compile("adam", "mse", jit_compile=JIT)
    model.fit(data, verbose=0)
    predictions = data.batches().unpack_graphs(model.predict(data, verbose=0))
    assert_close(model.evaluate(data, verbose=0), np.mean((predictions - data.labels) ** 2), 1e-4)


def test_the_papers_presets_start_within_the_bounds_of_torch():
    keras.utils.set_random_seed(0)
    model = kg.models.GraphRegressor.from_preset("gradformer_zinc", num_layers=1)
    weights = model.weights_by_name()
    inputs = {"backbone/block_0/feedforward_2": 128, "head_dense_0": 64, "head_dense_1": 32}
    inputs |= {f"backbone/block_0/attention/{n}": 64 for n in ("query", "attention_output")}
    for name, count in inputs.items():
        assert 0.95 < np.abs(weights[f"{name}/kernel"].numpy()).max() * count**0.5 < 1.0001
    with pytest.raises(ValueError, match="initialization"):
        GradformerBackbone(initialization="glorot")


def test_half_dropout_trains_on_batches_of_several_shapes():
    data = kg.data.from_smiles([*MOLECULES, "C" * 150], np.ones(len(MOLECULES) + 1))
    model = kg.models.GraphRegressor(GradformerBackbone(**TINY, attention_dropout=0.5))
    assert len(model.batches(data).shapes) == 2
    model.compile("adam", "mse", jit_compile=JIT)
    assert np.isfinite(model.fit(data, verbose=0).history["loss"]).all()
