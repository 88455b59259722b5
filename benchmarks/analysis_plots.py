"""The pictures in docs/analysis.md.

python benchmarks/analysis_plots.py
"""

import common
import keras
from matplotlib import pyplot
from sam_mnist import digits

import kerasgraph as kg
from kerasgraph import analysis


def loss_picture():
    (x, y), _ = digits()
    keras.utils.set_random_seed(0)
    hidden = [keras.layers.Flatten(), keras.layers.Dense(32, "relu"), keras.layers.Dense(10)]
    model, tracker = keras.Sequential(hidden), analysis.GradientTracker()
    loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    model.compile(kg.optimizers.GraphSAM(keras.optimizers.Adam(3e-3)), loss)
    model.fit(x, y, batch_size=50, epochs=4, callbacks=[tracker], verbose=0)
    figure, axes = pyplot.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
    landscape = analysis.loss_landscape(model, x[::5], y[::5], dimensions=2, batch_size=1000)
    landscape.plot(axes[0], "An MLP on MNIST")
    tracker.plot(axes[1:])
    common.save_picture(figure, "analysis_loss")


def attention_picture():
    model = kg.hub.ImageClassifier.from_preset("vit_base_patch16_224")
    photos = sorted((common.SHARED / "data/images/photos").iterdir())
    figure, axes = pyplot.subplots(1, 3, figsize=(12, 3.4), layout="constrained")
    analysis.plot_token_similarity(analysis.token_similarity(model, photos), axes[0])
    analysis.plot_singular_values(analysis.singular_values(model, photos), axes[1])
    for order in (3, 4):
        errors = analysis.approximation_error(model, photos[:2], order)
        analysis.plot_approximation_error(errors, axes[2], f"K = {order}")
    common.save_picture(figure, "analysis_attention")


if __name__ == "__main__":
    loss_picture()
    attention_picture()
