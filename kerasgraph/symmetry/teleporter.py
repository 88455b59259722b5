"""One teleport: a bounded climb along the symmetries, kept only if it proves safe."""

import dataclasses
import math
from typing import Any

import keras
import numpy as np

from kerasgraph.backend import devices, private
from kerasgraph.layers.walk import watching
from kerasgraph.surface.batches import Batch, read_batches, to_tensors
from kerasgraph.surface.loss_surface import LossSurface
from kerasgraph.symmetry import moments
from kerasgraph.symmetry.action import Action, Layout
from kerasgraph.symmetry.climb import Climb, holds
from kerasgraph.symmetry.finding import find_actions, layer_paths
from kerasgraph.symmetry.objectives import OBJECTIVES
from kerasgraph.symmetry.refit import RefitAction
from kerasgraph.symmetry.settings import Settings


@dataclasses.dataclass(frozen=True)
class TeleportResult:
    """What a teleport did. After a rollback, each figure "after" is the one before.

    Attributes:
        loss_before: On the teleport's data, like `loss_after` and the objective.
        objective_before: The gradient's norm, the sharpness or the curvature.
        held_out_before: The loss on other data, if there was any; like `held_out_after`.
        layers: The paths of the layers whose weights moved.
        condition: The largest condition number among the group elements applied.
        rolled_back: Why the weights were left as they were, or `None`.
    """

    loss_before: float
    loss_after: float
    objective_before: float
    objective_after: float
    held_out_before: float | None = None
    held_out_after: float | None = None
    layers: tuple[str, ...] = ()
    condition: float = 1.0
    rolled_back: str | None = None


def teleport(
    model: keras.Model,
    x: Any,
    y: Any = None,
    objective: str = "gradient_norm",
    *,
    validation_data: Any = None,
    batch_size: int | None = None,
    **settings: Any,
) -> TeleportResult:
    """Move a compiled model's weights to a point of equal loss with a better objective.

    Args:
        model: With `x`, `y` and `batch_size`, as for `analysis.LossSurface`.
        objective: `"gradient_norm"`, which is raised; `"lower_sharpness"`,
            `"raise_sharpness"`, `"lower_curvature"` or `"raise_curvature"`.
        validation_data: `(x, y)` or a dataset, whose loss must hold too.
        **settings: These, with their defaults:

            - `actions="exact"`: some of `"rescale"`, `"query_key"` and `"value_output"`, which
              are exact on every input; or the paper's `"g1"` or `"g2"`, exact on `x` alone.
            - `layers=None`: the layers, or their names, within which to move; by default all.
            - `ascent_steps=10`: the most steps of the climb.
            - `max_condition=16`: bounds each group element. No factor exceeds its root.
            - `tolerance=0.02`: the largest relative change of a loss, past which nothing moves.
            - `moments="carry"`: or `"reset"`; what happens to the optimizer's state.
            - `seed=0`: for the directions of sharpness and curvature.

    Example:
        >>> dense = keras.layers.Dense
        >>> model = keras.Sequential([keras.Input((3,)), dense(8, "relu"), dense(1)])
        >>> model.compile(loss="mse")
        >>> result = teleport(model, np.eye(3), np.ones((3, 1)))
        >>> result.objective_after > result.objective_before, len(result.layers)
        (True, 2)
    """
    teleporter = Teleporter(model, Settings(objective, **settings))
    held_out = None
    if validation_data is not None:
        parts = validation_data if isinstance(validation_data, tuple) else (validation_data,)
        inputs, labels, _ = keras.utils.unpack_x_y_sample_weight(parts)
        held_out = read_batches(model, inputs, labels, batch_size)
    return teleporter.run(read_batches(model, x, y, batch_size), held_out)


class Teleporter:
    """Keeps a model's symmetries and its compiled passes from one teleport to the next."""

    def __init__(self, model: keras.Model, settings: Settings) -> None:
        devices.refuse_unsynchronised("A teleport")
        if devices.process()[1] > 1:
            raise RuntimeError(
                "Each process would teleport on its own rows, and the replicas would part. "
                "Teleport in one process, which may have several devices."
            )
        self.model, self.settings = model, settings
        self.actions: list[Action] = []
        self.refits: list[RefitAction] = []

    def prepare(self, batches: list[Batch]) -> None:
        """Find the symmetries, or raise if there is none."""
        if self.actions:
            return
        if not all(layer.built for layer in private.all_layers(self.model)):
            private.call_model(self.model, to_tensors(batches[0].x), training=False)
        self.surface = LossSurface(self.model, batches)
        self.actions = find_actions(self.surface, self.settings.actions, self.settings.layers)
        refits = [action for action in self.actions if isinstance(action, RefitAction)]

        def record(data: Any) -> list[Any]:
            seen: dict[int, Any] = {}
            firsts = [action.layers[0] for action in refits]
            with watching(firsts, lambda layer, given, _: seen.update({id(layer): given})):
                private.call_model(self.model, data[0], training=False)
            return [seen[id(layer)]["inputs"] for layer in firsts]

        self._inputs, self.refits = self.surface.recorder(record), refits

    def usable(self, surface: LossSurface) -> list[Action]:
        """The actions, without those whose rank condition fails on these batches."""
        weights, unmet = surface.weights.astype(float), {}
        for index, action in enumerate(self.refits):

            def read(weights: np.ndarray, index: int = index) -> np.ndarray:
                parts = [self._inputs(weights, batch)[index] for batch in surface.batches]
                return np.concatenate([part.reshape(-1, part.shape[-1]) for part in parts])

            action.read = read
            if problem := action.unmet_condition(weights):
                unmet[action] = f"for {action.kind}, {problem}"
        if len(unmet) == len(self.actions):
            raise RankError(
                f"No action would preserve the loss: {'; '.join(unmet.values())}. Teleport on "
                "fewer rows, or use the exact actions."
            )
        return [action for action in self.actions if action not in unmet]

    def run(self, batches: list[Batch], held_out: list[Batch] | None) -> TeleportResult:
        try:
            self.prepare(batches)
        except FloatingPointError as error:
            return TeleportResult(math.nan, math.nan, math.nan, math.nan, rolled_back=str(error))
        surface = self.surface.on(batches)
        start, other = surface.weights.astype(float), surface.on(held_out) if held_out else None
        loss, held = surface.loss(start), other.loss(start) if other else None
        if not np.isfinite([loss, held or 0.0]).all() or not np.isfinite(start).all():
            reason: str | None = "the weights or the loss are not finite"
            return TeleportResult(loss, loss, math.nan, math.nan, held, held, rolled_back=reason)

        actions, (kind, sign) = self.usable(surface), OBJECTIVES[self.settings.objective]
        # The climb sees half of the held-out batches, so that the other half can judge it.
        guide = surface.on(held_out[: -(-len(held_out) // 2)]) if held_out else None
        climb = Climb(kind(surface, actions, self.settings.seed), sign, self.settings, guide)
        unmoved = TeleportResult(loss, loss, climb.value, climb.value, held, held)
        climb.run()

        loss_after = surface.loss(climb.weights)
        held_after = other.loss(climb.weights) if other else None
        reason = None if math.isfinite(climb.value) else "the objective is not finite"
        for name, before, after in (
            ("loss", loss, loss_after),
            ("held-out loss", held, held_after),
        ):
            if before is not None and not holds(before, after, self.settings.tolerance):
                reason = f"the {name} went from {before:.6g} to {after:.6g}"
        if reason:
            return dataclasses.replace(unmoved, rolled_back=reason)

        moves = list(zip(actions, climb.elements, strict=True))
        layout, paths = Layout(surface.variables), layer_paths(self.model)
        moments.follow(
            self.model.optimizer, moves, start, climb.weights, layout, self.settings.moments
        )
        moved = [action for action, g in moves if not np.array_equal(g, action.identity())]
        for variable in (variable for action in moved for variable in action.variables):
            variable.assign(layout.view(climb.weights, variable))
        spreads = [np.linalg.svd(g, compute_uv=False) for g in climb.elements]
        return dataclasses.replace(
            unmoved,
            loss_after=loss_after,
            objective_after=climb.value,
            held_out_after=held_after,
            layers=tuple(dict.fromkeys(paths[id(x)] for action in moved for x in action.layers)),
            condition=float(max(values.max() / values.min() for values in spreads)),
        )


class RankError(ValueError):
    """A batch is too large for the paper's actions."""
