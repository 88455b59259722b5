"""The two gradients of sharpness-aware training, step by step."""

from typing import Any

import keras

from kerasgraph.analysis.plotting import new_axes
from kerasgraph.optimizers.hook import method_of
from kerasgraph.optimizers.step import GRADIENT_LOGS


class GradientTracker(keras.callbacks.Callback):
    """Records the gradient that sets the perturbation, and the one that updates the weights.

    For GraphSAM and VaSSO the first is their running direction. The measures are taken
    inside the compiled step, at no extra pass, and only in a `fit` that has this callback.

    Attributes:
        history: For each step, `perturbation_gradient_norm`, `update_gradient_norm`
            and `gradient_angle`, in degrees.

    Example:
        >>> import numpy as np, kerasgraph as kg
        >>> model, tracker = keras.Sequential([keras.layers.Dense(1)]), GradientTracker()
        >>> model.compile(optimizer=kg.optimizers.SAM("sgd"), loss="mse")
        >>> _ = model.fit(np.eye(4), np.ones(4), batch_size=2, callbacks=[tracker], verbose=0)
        >>> len(tracker.history["gradient_angle"])
        2
    """

    def __init__(self) -> None:
        super().__init__()
        self.history: dict[str, list[float]] = {name: [] for name in GRADIENT_LOGS}

    def on_train_begin(self, logs: Any = None) -> None:
        if method_of(self.model) is None:
            raise ValueError("GradientTracker needs one of the optimizers in kg.optimizers.")
        self._switch(True)

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        for name, values in self.history.items():
            values.append(float(logs[name]))

    def on_train_end(self, logs: Any = None) -> None:
        self._switch(False)

    def _switch(self, on: bool) -> None:
        method_of(self.model).log_gradients = on
        self.model.make_train_function(force=True)

    def plot(self, axes: Any = None) -> Any:
        """Draw the two norms and the angle on two axes, and return them."""
        norms, angle = axes = new_axes(axes, columns=2)
        norms.semilogy(
            self.history["perturbation_gradient_norm"], linewidth=1, label="perturbation"
        )
        norms.semilogy(self.history["update_gradient_norm"], linewidth=1, label="update")
        norms.set(xlabel="Step", ylabel="Gradient norm")
        norms.legend()
        angle.plot(self.history["gradient_angle"], ".", markersize=3, color="C2")
        angle.set(xlabel="Step", ylabel="Angle between them (degrees)", ylim=(0, 180))
        return axes
