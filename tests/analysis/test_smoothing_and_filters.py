import keras
import numpy as np
import pytest
from helpers import assert_close, randomize, to_numpy
from hub_helpers import TEXTS, causal_lm, image_classifier, images, text_classifier

import kerasgraph as kg
from kerasgraph import analysis

X = np.random.default_rng(0).normal(size=(3, 5, 8)).astype("float32")


@pytest.mark.contract
def test_over_smoothing_against_numpy_without_padding():
    model = text_classifier()
    inputs = model.preprocessor(TEXTS)
    last = to_numpy(model.backbone(inputs)["sequence_output"])
    rows = [row[real == 1] for row, real in zip(last, inputs["padding_mask"], strict=True)]
    assert_close([states[-1] for states in analysis.hidden_states(model, TEXTS, 4)], rows)

    def similarity(tokens):
        units = tokens / np.linalg.norm(tokens, axis=1, keepdims=True)
        return (units @ units.T)[~np.eye(len(units), dtype=bool)].mean()

    assert_close(analysis.token_similarity(model, TEXTS)[-1], np.mean(list(map(similarity, rows))))
    roots = [np.sqrt(np.linalg.eigvalsh(row @ row.T)[::-1][:3]) for row in rows]
    expected = np.mean([values / values[0] for values in roots], 0)
    assert_close(analysis.singular_values(model, TEXTS)[-1, :3], expected, 1e-4)


@pytest.mark.slow
def test_other_models_and_the_plots():
    albert = kg.hub.AlbertBackbone.from_preset("albert_base_v2", False, hidden_dim=12, num_layers=3)
    for model, x, depth in [
        (image_classifier(gfsa=True), images(), 2),
        (causal_lm(gfsa=[0]), TEXTS, 2),
        (kg.apply_gfsa(albert), dict.fromkeys(albert.input, np.ones((2, 4), "int32")), 3),
        (kg.models.GraphormerBackbone(num_layers=2, gfsa=True), ["CCO", "C", "c1ccccc1O"], 2),
    ]:
        similarity = analysis.token_similarity(model, x)
        assert similarity.shape == (depth,) and np.isfinite(similarity).all()
        errors = analysis.approximation_error(model, x)
        assert len(errors) == depth and np.isfinite(errors).all()
    assert_close(analysis.plot_token_similarity(similarity).lines[0].get_ydata(), similarity)
    assert_close(analysis.plot_approximation_error(errors).lines[0].get_ydata(), errors.mean(1))
    assert len(analysis.plot_frequency_response(analysis.frequency_response(model))[1].lines) == 5


@pytest.mark.parametrize("exact", [False, True])
def test_the_response_scales_the_attentions_eigenvectors(exact):
    layer = kg.layers.GraphFilterAttention(2, 1, order=4, exact=exact)
    layer.build(X.shape, X.shape)
    a = np.array([[0.8, 0.2], [0.2, 0.8]], "float32")  # (1, -1) has eigenvalue 0.6
    signal = np.broadcast_to(np.array([1, -1], "float32")[:, None, None], (1, 2, 2, 1))
    mixed = randomize(layer).mix(keras.ops.array(np.tile(a, (1, 2, 1, 1))), keras.ops.array(signal))
    assert_close(analysis.frequency_response(layer, [0.6])[0], mixed[0, 0])


def test_the_approximation_error_against_numpy():
    x = keras.Input((5, 8))
    y, scores = keras.layers.MultiHeadAttention(2, 4)(x, x, return_attention_scores=True)
    model = randomize(keras.Model(x, [y, scores]))
    a = to_numpy(model(X)[1])
    gaps = np.sqrt(((2 * a @ a - a - a @ a @ a) ** 2).sum((2, 3)) / ((a @ a @ a) ** 2).sum((2, 3)))
    assert_close(analysis.approximation_error(model, X, order=3)[0], gaps.mean(0))
    with pytest.raises(ValueError, match="Pass `order`"):
        analysis.approximation_error(model, X)
    with pytest.raises(ValueError, match="no graph filter"):
        analysis.frequency_response(model)
