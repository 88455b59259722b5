"""What a teleport does to the optimizer's state.

An exact action changes every gradient by a known matrix `A`. So with `"carry"`, means of
gradients are multiplied by `A`, and means of their squares by `A` squared entry by entry:
the state is what it would be had the teleport come first. For a rescaling that is exact, and
for a head it leaves out the correlations, which the optimizer never kept.

State is reset to its initial value with `"reset"`, after the paper's actions, and where its
meaning is unknown. Step counts run on. An average of the weights always moves with them.
"""

from collections.abc import Iterator, Sequence
from typing import Any

import keras
import numpy as np

from kerasgraph.backend import private
from kerasgraph.symmetry.action import Action, Layout
from kerasgraph.symmetry.exact import ExactAction

_MEANINGS = {
    "momentum": "gradient",
    "average_gradient": "gradient",
    "gradient_accumulator": "gradient",
    "velocity": "square",
    "velocity_hat": "square",
    "accumulator": "square",
    "average": "weights",
}


def follow(
    optimizer: Any,
    moves: Sequence[tuple[Action, np.ndarray]],
    before: np.ndarray,
    after: np.ndarray,
    layout: Layout,
    rule: str,
) -> None:
    """Bring the state of `optimizer`, and of those inside it, to the new weights."""
    if rule == "carry":
        moves = [(action, g) for action, g in moves if not np.array_equal(g, action.identity())]
    variables = {id(v): v for action, _ in moves for v in action.variables}
    refitted = {id(v) for action, _ in moves if not action.exact for v in action.variables}
    matrices: dict[tuple[int, bool], list[Any]] = {}
    for action, g in moves:
        for dual in (False, True) if isinstance(action, ExactAction) else ():
            for leg, matrix in action.matrices(g, dual):  # type: ignore[attr-defined]
                matrices.setdefault((id(leg.variable), dual), []).append((action, leg, matrix))

    def carried(value: np.ndarray, variable: keras.Variable, meaning: str) -> np.ndarray:
        for action, leg, matrix in matrices.get((id(variable), meaning != "weights"), ()):
            value = action.multiply(value, leg, matrix**2 if meaning == "square" else matrix)
        return value

    while optimizer is not None and optimizer.built:
        for variable, slot, name in _slots(optimizer, list(variables.values())):
            meaning, value = _MEANINGS.get(name), slot.numpy().astype(float)
            if isinstance(optimizer, keras.optimizers.RMSprop) and name == "momentum":
                meaning = None  # a mean of normalised steps
            initial = getattr(optimizer, "initial_accumulator_value", 0) * (name == "accumulator")
            if meaning == "weights" and id(variable) in refitted:
                value = value + layout.view(after, variable) - layout.view(before, variable)
            elif meaning == "weights" or (
                meaning and rule == "carry" and id(variable) not in refitted
            ):
                value = carried(
                    np.maximum(value - initial, 0) if initial else value, variable, meaning
                )
                value = value + initial
            else:
                value = np.full_like(value, initial)
            slot.assign(value)
        # A sharpness-aware method keeps its running direction as one vector.
        part = Layout(getattr(optimizer, "perturbed_variables", ()))
        for state in (
            v for v in getattr(optimizer, "own_variables", ()) if v.shape == (part.size,)
        ):
            value = state.numpy().astype(float)
            for variable in (v for key, v in variables.items() if key in part.places):
                view = part.view(value, variable)
                view[...] = carried(view, variable, "gradient")
            state.assign(value)
        optimizer = getattr(optimizer, "inner_optimizer", None)


def _slots(optimizer: Any, variables: Sequence[keras.Variable]) -> Iterator[tuple[Any, Any, str]]:
    """Each variable's slots, from the lists in which Keras's optimizers keep one for each."""
    if hasattr(optimizer, "inner_optimizer"):
        return
    indices = private.optimizer_indices(optimizer)
    for slots in vars(optimizer).values():
        if not isinstance(slots, list) or len(slots) != len(indices):
            continue
        for variable in (v for v in variables if id(v) in indices):
            slot, prefix = slots[indices[id(variable)]], variable.path.replace("/", "_") + "_"
            if isinstance(slot, keras.Variable) and slot.name.startswith(prefix):
                yield variable, slot, slot.name.removeprefix(prefix)
