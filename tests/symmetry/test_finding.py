"""Detection is sound, and finds what is there."""

import keras
import numpy as np
import pytest
from helpers import MOLECULES, SMALL_PRESETS, TINY, assert_close, randomize
from hub_helpers import TEXTS, image_classifier, images, text_classifier
from keras import layers, ops

import kerasgraph as kg

pytestmark = pytest.mark.slow
RNG = np.random.default_rng(0)
X, UNSEEN = RNG.normal(size=(2, 16, 6)).astype("float32")


def moved_exactly(model, x=X, unseen=UNSEEN, y=None, **options):
    """Teleport, check the outputs on other inputs, and return the layers that moved."""
    before = model.predict(unseen, verbose=0)
    if y is None:
        y = RNG.normal(size=(len(x), *before.shape[1:]))
        model.compile(loss="mse")
    result = kg.teleport(model, x, y, **options)
    assert result.rolled_back is None and result.objective_after > result.objective_before
    assert np.abs(model.predict(unseen, verbose=0) - before).max() <= 1e-4 * np.abs(before).max()
    return set(result.layers)


def twice(h):
    shared = layers.Dense(6, "relu")
    return shared(shared(h))


# What may follow a Dense layer, and whether a rescaling passes through it.
LINKS = [
    (lambda h: h, True),
    (lambda h: layers.ReLU()(h), True),
    (lambda h: layers.Dropout(0.3)(layers.LeakyReLU(0.1)(h)), True),
    (lambda h: layers.PReLU()(h), True),
    (ops.relu, True),
    (lambda h: layers.Activation("gelu")(h), False),
    (lambda h: layers.ReLU(max_value=50)(h), False),
    (lambda h: layers.ELU()(h), False),
    (lambda h: layers.ReLU()(layers.LayerNormalization()(h)), False),
    (lambda h: layers.ReLU()(layers.BatchNormalization()(h)), False),
    (lambda h: layers.GaussianNoise(0.1)(h), False),
    (lambda h: layers.Lambda(ops.tanh)(h), False),
    (lambda h: layers.ActivityRegularization(l2=0.1)(h), False),
    (twice, False),
]


@pytest.mark.contract
@pytest.mark.parametrize("seed", range(3))
def test_random_architectures(seed):
    rng = np.random.default_rng(seed)
    x = keras.Input((6,))
    h, skips, expected = layers.Dense(6, name="d0")(x), [], set()
    for n, choice in enumerate([0, *rng.permutation(len(LINKS))[:9]]):
        link, scalable = LINKS[choice]
        h = link(h)
        if n and rng.random() < 0.25:
            skips.append(h)
        elif scalable:
            expected |= {f"d{n}", f"d{n + 1}"}
        h = layers.Dense(6, name=f"d{n + 1}")(h)
    model = randomize(keras.Model(x, sum(skips, h)), 0.1)
    assert moved_exactly(model) == expected


class Hidden(keras.Model):
    """What happens between its two layers is in its own code."""

    def __init__(self, between):
        super().__init__()
        self.first, self.second = layers.Dense(6, name="first"), layers.Dense(6, name="second")
        self.relu, self.gate, self.between = layers.ReLU(), self.add_weight((), "zeros"), between

    def call(self, x, training=False):
        return self.between(self, self.first(x), training)


def penalised(model, h, training):
    model.add_loss(ops.mean(h**2))
    return model.second(model.relu(h))


@pytest.mark.contract
@pytest.mark.parametrize(
    "between",
    [
        lambda m, h, _: m.second(m.relu(h)) + m.gate * h,
        lambda m, h, _: m.second(m.relu(h)) + ops.sum(m.first.kernel, 0),
        lambda m, h, training: m.second(m.relu(h)) + (h if training else 0),
        lambda m, h, _: m.second(ops.gelu(h)),
        lambda m, h, _: m.second(ops.relu6(h)),
        penalised,
    ],
)
def test_hidden_code_that_breaks_the_symmetry(between):
    model = Hidden(between)
    model.compile(loss="mse")
    with pytest.raises(ValueError, match=r"no symmetry.*'first': a trial of rescale did not hold"):
        kg.teleport(model, X, X)


@pytest.mark.contract
@pytest.mark.parametrize("relu", [lambda m, h: m.relu(h), lambda m, h: ops.relu(h)])
def test_hidden_code_that_keeps_it(relu):
    assert moved_exactly(Hidden(lambda m, h, _: m.second(relu(m, h)))) == {"first", "second"}


@pytest.mark.contract
def test_convolutions_through_pooling_and_flattening():
    model = keras.Sequential(
        [
            keras.Input((8, 8, 2)),
            layers.Conv2D(4, 3, activation="relu", name="a"),
            layers.MaxPooling2D(),
            layers.Conv2D(6, 2, activation="leaky_relu", use_bias=False, name="b"),
            layers.Flatten(),
            layers.Dense(3, name="c"),
        ]
    )
    x, unseen = RNG.normal(size=(2, 8, 8, 8, 2))
    assert moved_exactly(randomize(model), x, unseen) == {"a", "b", "c"}
    assert moved_exactly(model, x, unseen, layers=["b", model.get_layer("c")]) == {"b", "c"}


@pytest.mark.contract
@pytest.mark.parametrize("preset", SMALL_PRESETS)
def test_graph_transformers_with_gfsa(preset):
    model = randomize(kg.models.GraphRegressor.from_preset(preset, **TINY, gfsa=True), 0.1)
    model.compile(loss="mse")
    moved = moved_exactly(model, MOLECULES[:6], MOLECULES[6:], np.arange(6.0))
    assert any(path.endswith("block_0/attention") for path in moved)


@pytest.mark.parametrize("kind", ["query_key", "value_output"])
@pytest.mark.parametrize(("make", "x"), [(text_classifier, TEXTS), (image_classifier, images())])
def test_bert_and_deit(make, x, kind):
    model = make(gfsa="even", dropout=0.1)
    assert len(moved_exactly(model, x[:4], x[4:], [0, 1, 1, 0], actions=kind)) == 2


def test_what_is_left_alone_is_named():
    class Own(layers.MultiHeadAttention):
        pass

    x = keras.Input((4, 6))
    h = layers.Dense(6, "gelu", name="curved")(Own(2, 3, name="own")(x, x))
    h = layers.Dense(6, "relu", kernel_regularizer="l2", name="decayed")(h)
    h = layers.Dense(6, "relu", name="plain")(h)
    model = keras.Model(x, layers.Dense(6, trainable=False, name="frozen")(h))
    model.compile(loss="mse")
    data, before = X.reshape(4, 4, 6), model.get_weights()
    with pytest.raises(ValueError, match="no symmetry") as error:
        kg.teleport(model, data, data)
    for reason in ("'own': it is a Own", "activation is gelu", "a regularizer", "is frozen"):
        assert reason in str(error.value)
    with pytest.raises(ValueError, match="has no layer 'nope'"):
        kg.teleport(model, data, data, layers=["nope"])
    assert_close(model.get_weights(), before, 0)
