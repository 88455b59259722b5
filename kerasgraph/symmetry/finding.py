"""Finding a model's symmetries.

The structure proposes candidates. An exact one must then pass a trial, which also sees what
a layer's own code does with a tensor or a weight.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import keras
import numpy as np

from kerasgraph import backend
from kerasgraph import layers as ours
from kerasgraph.backend import private
from kerasgraph.layers.walk import attention_layers
from kerasgraph.surface.loss_surface import LossSurface
from kerasgraph.symmetry import exact
from kerasgraph.symmetry.action import Action, Layout
from kerasgraph.symmetry.dataflow import LINEAR, Dataflow, Pair
from kerasgraph.symmetry.refit import RefitAction

EXACT = ("rescale", "query_key", "value_output")
REFITS = ("g1", "g2")
_ATTENTION = (
    keras.layers.MultiHeadAttention,
    ours.GraphAttention,
    ours.GraphFilterAttention,
    ours.CachedGraphFilterAttention,
    ours.DecayMaskAttention,
)


def action_kinds(actions: str | Sequence[str]) -> tuple[str, ...]:
    names = [actions] if isinstance(actions, str) else list(actions)
    kinds = tuple(kind for name in names for kind in (EXACT if name == "exact" else [name]))
    if not kinds or not set(kinds) <= {*EXACT, *REFITS}:
        raise ValueError(
            f'`actions` must be "exact", or some of {(*EXACT, *REFITS)}. Received: {actions!r}.'
        )
    return kinds


def layer_paths(model: keras.Layer) -> dict[int, str]:
    return {id(layer): path for path, layer in reversed(list(private.named_layers(model)))}


def find_actions(
    surface: LossSurface, kinds: Collection[str], names: Sequence[str] | None
) -> list[Action]:
    """The model's actions of these kinds, within the named layers. Raises if there is none."""
    model, layout = surface.model, Layout(surface.variables)
    allowed, paths = _allowed(model, names), layer_paths(model)
    found: list[Action] = []
    unseen: list[Action] = []
    reasons: list[str] = []
    for layer, kind, candidate in _candidates(surface, kinds, layout):
        members = candidate.layers if isinstance(candidate, Action) else [layer]
        if not set(map(id, members)) <= allowed:
            continue
        if isinstance(candidate, Action):
            problem = _unmovable(candidate, layout)
            if problem is None:
                (unseen if kind == "unseen" else found).append(candidate)
                continue
            candidate = problem
        reasons.append(f"{paths[id(layer)]!r}: {candidate}")

    trial = _Trial(surface)
    tried = [action for action in found if action.exact] + list(filter(trial.matters, unseen))
    passed = trial.passing(tried)
    for action in (a for a in (*found, *unseen) if a.exact and a not in passed):
        reasons.append(f"{paths[id(action.layers[0])]!r}: a trial of {action.kind} did not hold")
    actions = passed + [action for action in found if not action.exact]
    if not actions:
        listed = "; ".join(list(dict.fromkeys(reasons))[:8]) or "there is no such layer"
        raise ValueError(
            f"{model.name} has no symmetry of the kinds {list(kinds)}"
            f"{'' if names is None else f' within {list(names)}'}. That takes attention, or two "
            f"Dense or convolution layers with only a ReLU-like activation between. Here, {listed}."
        )
    return actions


def _candidates(
    surface: LossSurface, kinds: Collection[str], layout: Layout
) -> Iterator[tuple[keras.Layer, str, Action | str]]:
    """Each layer's actions, or why it has none. "unseen" marks a guess about hidden code."""
    flow = Dataflow(surface.model, surface.batches[0].x)
    for layer in attention_layers(surface.model):
        cached = type(layer).__module__.endswith("modeling.cached_multi_head_attention")
        for kind in (kind for kind in EXACT[1:] if kind in kinds):
            if not flow.counts[id(layer.output_dense)]:
                continue
            if type(layer) not in _ATTENTION and not cached:
                yield layer, kind, f"it is a {type(layer).__name__}, whose code is unknown"
            elif kind == "value_output" and layer.get_config()["use_gate"]:
                yield layer, kind, "a gate lies between its values and its output"
            else:
                yield layer, kind, _adapted(layer) or getattr(exact, kind)(layer, layout)
    for index, call in enumerate(flow.calls):
        if type(call.callee) in LINEAR:
            pair = flow.follow(index)
            for kind in (kind for kind in ("rescale", *REFITS) if kind in kinds):
                label = "unseen" if isinstance(pair, Pair) and pair.between is None else kind
                yield call.callee, label, pair if isinstance(pair, str) else _on(pair, kind, layout)


def _on(pair: Pair, kind: str, layout: Layout) -> Action | str:
    first, second, _ = pair
    if problem := _adapted(first) or _adapted(second):
        return problem
    if kind == "rescale":
        return pair.unscalable() or exact.rescale(first, second, layout)
    activation = pair.activation()
    if activation is None:
        return f"{kind} needs two Dense layers with only an activation between"
    action = RefitAction(kind, first, second, activation, layout)
    if kind == "g1" and action.slope is None:
        return "g1 needs an activation that can be inverted, such as LeakyReLU"
    return action


def _adapted(layer: keras.Layer) -> str | None:
    parts = private.all_layers(layer)
    changed = any(getattr(x, "lora_enabled", False) or x.quantization_mode for x in parts)
    return f"{layer.name!r} is quantized or has LoRA" if changed else None


def _unmovable(action: Action, layout: Layout) -> str | None:
    for variable in action.variables:
        if id(variable) not in layout.places:
            return f"{variable.path!r} is frozen"
        if variable.regularizer is not None or variable.constraint is not None:
            return f"{variable.path!r} has a regularizer or a constraint"
    if action.kind != "rescale" and action.layers[0].activity_regularizer is not None:
        return "it has an activity regularizer"
    return None


def _allowed(model: keras.Model, names: Sequence[str] | None) -> set[int]:
    named, allowed = list(private.named_layers(model)), set()
    for name in names or ():
        matches = [layer for path, layer in named if f"/{path}".endswith(f"/{name}")]
        if not matches:
            known = [path for path, layer in named if layer.weights]
            raise ValueError(f"{model.name} has no layer {name!r}. It has {known[:12]}.")
        allowed |= {id(inner) for layer in matches for inner in private.all_layers(layer)}
    return {id(layer) for _, layer in named} if names is None else allowed


class _Trial:
    """Moves the weights by powers of two, under which a true symmetry changes no bit.

    It starts from jittered weights, so that a gate or a bias at zero hides nothing, and
    compares the outputs and the loss, in training and in inference.
    """

    def __init__(self, surface: LossSurface) -> None:
        model, layout, self._rng = (
            surface.model,
            Layout(surface.variables),
            np.random.default_rng(0),
        )
        self._layout, self._weights = layout, surface.weights.astype(float)
        for variable in surface.variables:
            part = layout.view(self._weights, variable)
            part += self._rng.normal(size=part.shape) * (0.5 * part.std() or 0.1)
        # 16-bit floats have no room for wide factors, and round away their smallest values.
        narrow = any(x.compute_dtype == "float16" for x in private.all_layers(model))
        self._powers, self._tolerance = (2, 1e-2) if narrow else (6, 1e-6)

        def record(data: Any) -> list[Any]:
            for variable in model.non_trainable_weights:
                if "float" in variable.dtype:
                    variable.assign(keras.ops.where(variable.value == 0, 0.1, variable.value))
            (x, y, sample_weight), results = data, []
            for training in (False, True):
                with backend.repeatable_passes(model)(False):
                    outputs = private.call_model(model, x, training)
                    loss = private.compute_loss(model, x, y, outputs, sample_weight, training)
                results += [*keras.tree.flatten(outputs), loss]
            return results

        run = surface.recorder(record)
        self._run: Callable[[np.ndarray], Any] = lambda weights: run(weights, surface.batches[0])
        self._expected: Any = None

    def passing(self, actions: list[Action]) -> list[Action]:
        """Try all together, and only after a failure each half."""
        moved = self._weights.copy()
        for action in actions:
            action.move(moved, self._factors(action))
        if not actions or self._same(moved):
            return actions
        half = len(actions) // 2
        return self.passing(actions[:half]) + self.passing(actions[half:]) if half else []

    def matters(self, action: Action) -> bool:
        """Whether the trial can fail at all: moving one side alone must change something."""
        moved = self._weights.copy()
        self._layout.view(moved, action.variables[-1])[...] *= 2
        return not self._same(moved)

    def _factors(self, action: Action) -> np.ndarray:
        choices = [power for power in range(-self._powers, self._powers + 1) if power]
        count = action.blocks * action.size
        powers = np.resize(self._rng.permutation(choices), count).reshape(action.blocks, -1, 1)
        return np.asarray(action.identity() * 2.0**powers)

    def _same(self, weights: np.ndarray) -> bool:
        if self._expected is None:
            self._expected = self._run(self._weights)
            if not all(np.isfinite(part).any() for part in self._expected):
                raise FloatingPointError("the model's outputs or its loss are not finite")
            # A GPU may add in another order on each run.
            self._tolerance = max(self._tolerance, min(10 * self._gap(self._weights), 1e-4))
        return self._gap(weights) <= self._tolerance

    def _gap(self, weights: np.ndarray) -> float:
        """The largest change of any result, as a share of that result's largest value."""
        gaps = []
        for found, expected in zip(self._run(weights), self._expected, strict=True):
            finite = np.isfinite(expected)
            scale = np.abs(expected[finite]).max() or 1.0
            gaps.append(np.abs(found[finite] - expected[finite]).max() / scale)
        return float(np.nan_to_num(np.max(gaps), nan=np.inf))
