"""The choices of a teleport, checked."""

import dataclasses
import math
import numbers
from typing import Any

import keras

from kerasgraph.layers.common import check_choice
from kerasgraph.symmetry.finding import action_kinds
from kerasgraph.symmetry.objectives import OBJECTIVES


@dataclasses.dataclass(frozen=True)
class Settings:
    """How to teleport. `teleport` describes the fields."""

    objective: str = "gradient_norm"
    actions: Any = "exact"
    layers: Any = None
    ascent_steps: int = 10
    max_condition: float = 16.0
    tolerance: float = 0.02
    moments: str = "carry"
    seed: int = 0

    def __post_init__(self) -> None:
        check_choice("objective", self.objective, tuple(OBJECTIVES))
        check_choice("moments", self.moments, ("carry", "reset"))
        for name, low in (("ascent_steps", 0), ("max_condition", 1), ("tolerance", 0), ("seed", 0)):
            value = getattr(self, name)
            kind = numbers.Integral if name in ("ascent_steps", "seed") else numbers.Real
            if not isinstance(value, kind) or not low <= float(value) < math.inf:
                raise ValueError(f"`{name}` must be a number from {low} up. Received: {value!r}.")
        object.__setattr__(self, "actions", list(action_kinds(self.actions)))
        if self.layers is not None:
            given = [self.layers] if isinstance(self.layers, str | keras.Layer) else self.layers
            object.__setattr__(self, "layers", [getattr(x, "name", x) for x in given])
