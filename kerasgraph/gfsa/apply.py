"""Choosing a model's self-attention layers, and converting them."""

import warnings
from collections.abc import Sequence
from typing import Any

import keras

from kerasgraph.backend import private
from kerasgraph.gfsa import swap
from kerasgraph.gfsa.remember import remember, stored_units
from kerasgraph.layers.gfsa_options import check_sharing, choose_layers
from kerasgraph.layers.graph_filter_attention import COEFFICIENTS, filter_options
from kerasgraph.layers.walk import attention_layers, watching

# For axes of unknown length: short enough for a position table, then long enough for pooling.
_TRIAL_SIZES = (4, 224)


def apply_gfsa(
    model: keras.Layer,
    order: int = 3,
    layers: str | Sequence[int | keras.Layer] = "all",
    *,
    exact: bool = False,
    learn: Sequence[str] = COEFFICIENTS,
    freeze: bool = False,
    example: Any = None,
) -> Any:
    """Turn a built model's self-attention layers into graph filters, in place, and return it.

    Outputs stay the same until training. An attention layer counts as self-attention if, in
    every call, its query is the very tensor that is its key or its value.

    Args:
        model: Any model or layer with `MultiHeadAttention` layers inside, at any depth.
        order: As for `GraphFilterAttention`, like `exact` and `learn`.
        layers: `"all"`, `"even"` (0, 2, ...), or indices among the self-attention layers, in
            the order of their first calls. A list of the layers themselves skips detection.
        freeze: Train only the filters' coefficients; see `freeze_except_gfsa`.
        example: A batch of inputs, for a model that cannot be traced from its shapes.

    Example:
        >>> x = keras.Input((5, 8))
        >>> model = keras.Model(x, keras.layers.MultiHeadAttention(2, 4)(x, x))
        >>> apply_gfsa(model, order=4).layers[1].order
        4
    """
    options = filter_options(order, exact, learn)
    chosen = [layer for layer in _choose(model, layers, example) if not swap.options_of(layer)]
    if not chosen:
        raise ValueError(
            f"There is nothing to convert in {model.name}: layers={layers!r} chooses no layer "
            "that is not a graph filter already."
        )
    for layer in chosen:
        swap.filter_class(layer)
    ids = set(map(id, chosen))
    units = [u for u in stored_units(model) if ids & set(map(id, attention_layers(u)))]
    for backbone in filter(_has_gfsa_arguments, units):
        _check_backbone(backbone, layers, options)

    for layer in chosen:
        swap.swap(layer, options)
    for unit in units:
        if _has_gfsa_arguments(unit):
            filters = [n for n, x in enumerate(attention_layers(unit)) if swap.options_of(x)]
            unit.arguments.update({"gfsa": filters, **{f"gfsa_{k}": v for k, v in options.items()}})
        elif id(unit) not in ids:
            remember(unit)
    if freeze:
        return freeze_except_gfsa(model)
    _forget_compilation(model)
    return model


def freeze_except_gfsa(model: keras.Layer) -> Any:
    """Freeze all but the coefficients that the model's graph filters learn, and return it.

    A new head is frozen too. To train it, set its `trainable` afterwards, before `compile`.

    Example:
        >>> from kerasgraph.models import GraphormerBackbone
        >>> model = freeze_except_gfsa(GraphormerBackbone(num_layers=1, gfsa=True))
        >>> [weight.name for weight in model.trainable_weights]
        ['w0', 'w1', 'wk']
    """
    if not any(map(swap.options_of, attention_layers(model))):
        raise ValueError(f"{model.name} has no graph filter. Call `apply_gfsa` first.")
    swap.freeze_around_filters(model)
    for unit in stored_units(model):
        if not _has_gfsa_arguments(unit) and any(x.weights for x in private.children(unit)):
            remember(unit)
    _forget_compilation(model)
    return model


def _choose(model: keras.Layer, layers: Any, example: Any) -> list[keras.Layer]:
    if not isinstance(model, keras.Layer):
        raise TypeError(f"`model` must be a Keras model or layer. Received: {model!r}.")
    if example is not None and not model.built:
        model(example)
    present = attention_layers(model)
    if isinstance(layers, list | tuple) and any(isinstance(x, keras.Layer) for x in layers):
        if not set(map(id, layers)) <= set(map(id, present)):
            raise ValueError(f"`layers` must all be MultiHeadAttention layers of {model.name}.")
        return list({id(layer): layer for layer in layers}.values())
    if not model.built:
        raise ValueError(f"{model.name} is not built. Call it once first, or pass `example`.")
    if not present:
        raise ValueError(f"There is nothing to convert: {model.name} has no MultiHeadAttention.")
    units = [unit for unit in stored_units(model) if attention_layers(unit)]
    found = present if all(map(_has_gfsa_arguments, units)) else _self_attention(model, example)
    if not found:
        raise ValueError(
            f"There is nothing to convert: the {len(present)} attention layer(s) of {model.name} "
            "are cross-attention, or unused. If one is self-attention, pass it in `layers`."
        )
    return [found[index] for index in choose_layers(layers, len(found))]


def _self_attention(model: keras.Layer, example: Any) -> list[keras.Layer]:
    seen: dict[int, keras.Layer] = {}
    crossing = set()

    def see(layer: keras.Layer, arguments: dict[str, Any], output: Any) -> None:
        seen.setdefault(id(layer), layer)
        query, sources = arguments.get("query"), map(arguments.get, ("value", "key"))
        if not any(source is query for source in sources):
            crossing.add(id(layer))

    trials = [_with_size(private.symbolic_inputs(model), size) for size in _TRIAL_SIZES]
    if example is not None:
        trials = [[keras.tree.map_structure(keras.ops.convert_to_tensor, example)]]
    for inputs in trials:
        try:
            with watching(attention_layers(model), see):
                private.trace(model, inputs)
            return [layer for key, layer in seen.items() if key not in crossing]
        except Exception as error:
            cause = error
    raise ValueError(
        f"{model.name} could not be traced to tell self-attention from cross-attention. Pass "
        "a batch of inputs as `example`, or the attention layers themselves as `layers`."
    ) from cause


def _with_size(inputs: Any, size: int) -> Any:
    def filled(x: keras.KerasTensor) -> keras.KerasTensor:
        shape = [known or (size if axis else 1) for axis, known in enumerate(x.shape)]
        return keras.KerasTensor(shape, x.dtype)

    return keras.tree.map_structure(filled, inputs)


def _has_gfsa_arguments(layer: keras.Layer) -> bool:
    """Our backbones have only self-attention, and store GFSA as constructor arguments."""
    arguments = getattr(layer, "arguments", None)
    return isinstance(layer, keras.Model) and isinstance(arguments, dict) and "gfsa" in arguments


def _check_backbone(backbone: Any, choice: Any, options: dict[str, Any]) -> None:
    layers = attention_layers(backbone)
    check_sharing(choice, len(layers), backbone.num_layers)
    if any(swap.options_of(layer) not in (None, options) for layer in layers):
        raise ValueError(f"{backbone.name} has filters with other settings, and all must agree.")


def _forget_compilation(model: keras.Layer) -> None:
    """Compiled functions and a built optimizer know only the variables of before."""
    for each in private.all_layers(model):
        if not isinstance(each, keras.Model):
            continue
        for name in ("train", "test", "predict", "generate"):
            if getattr(each, f"{name}_function", None) is not None:
                setattr(each, f"{name}_function", None)
        optimizer = getattr(each, "optimizer", None)
        if optimizer is not None and optimizer.built:
            if optimizer.iterations.numpy():
                warnings.warn(
                    f"The trainable variables of {each.name} changed, so its optimizer starts "
                    "afresh. Compile again to choose another.",
                    stacklevel=3,
                )
            each.optimizer = type(optimizer).from_config(optimizer.get_config())
