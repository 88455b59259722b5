"""Every private Keras name that kerasgraph uses.

tests/test_package.py checks that they are still there, and that no other file uses one.
"""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import keras
from keras.src import backend as _backend
from keras.src import tree
from keras.src.models.functional import Functional

get_mask = _backend.get_keras_mask
set_mask = _backend.set_keras_mask


def all_layers(layer: keras.Layer) -> list[keras.Layer]:
    """A layer and all the layers inside it."""
    return list(layer._flatten_layers())


def named_layers(layer: keras.Layer, prefix: str = "") -> Iterator[tuple[str, keras.Layer]]:
    """The layers inside a layer, parents first, each under a path of names."""
    for child in children(layer):
        yield prefix + child.name, child
        yield from named_layers(child, f"{prefix}{child.name}/")


def named_weights(layer: keras.Layer) -> Iterator[tuple[str, keras.Variable]]:
    """Weights by their layers' names. Unlike `Variable.path`, these ignore who built the layer."""
    for path, owner in named_layers(layer):
        for variable in own_weights(owner):
            yield f"{path}/{variable.name}", variable


def children(layer: keras.Layer) -> list[keras.Layer]:
    return list(layer._flatten_layers(include_self=False, recursive=False))


def own_weights(layer: keras.Layer) -> list[keras.Variable]:
    """A layer's weights, without those of the layers inside it."""
    return [*layer._trainable_variables, *layer._non_trainable_variables]


def lists_its_layers(layer: keras.Layer) -> bool:
    """Whether the layer's configuration is that of each layer inside it."""
    return type(layer) in (Functional, keras.Sequential)


def change_class(layer: keras.Layer, kind: type) -> None:
    """Make a layer an instance of a subclass, with its weights and its place in any graph."""
    object.__setattr__(layer, "__class__", kind)
    signature = inspect.signature(layer.call)
    layer.__dict__.update(
        _call_signature=signature, call_signature_parameters=list(signature.parameters)
    )


@contextlib.contextmanager
def unlocked(layer: keras.Layer) -> Iterator[None]:
    """Allow new weights in a layer that is built."""
    was_locked = layer._tracker.locked
    layer._tracker.unlock()
    try:
        yield
    finally:
        if was_locked:
            layer._tracker.lock()


def symbolic_inputs(layer: keras.Layer) -> list[Any]:
    """Stand-ins for the positional arguments that a layer was built for, if they are known."""
    if isinstance(layer, Functional):
        return [layer.input]
    return [
        tree.map_shape_structure(keras.KerasTensor, tree.lists_to_tuples(shapes))
        for shapes in (layer._build_shapes_dict or {}).values()
    ]


def trace(function: Callable[..., Any], arguments: Sequence[Any]) -> None:
    """Run a layer or a function, and the `call` of each layer that it uses, for shapes alone."""
    specs = keras.tree.map_structure(
        lambda x: keras.KerasTensor(x.shape, _backend.standardize_dtype(x.dtype)), arguments
    )
    _backend.compute_output_spec(lambda *args: [function(*args), []][1], *specs)


def set_direction(metric: keras.Metric, direction: str) -> None:
    """Tell `EarlyStopping` and its kin whether `"up"` or `"down"` is better."""
    metric._direction = direction


# The trainer


def call_model(model: keras.Model, x: Any, training: bool = True) -> Any:
    return model(x, training=training) if model._call_has_training_arg else model(x)


def compute_loss(
    model: keras.Model, x: Any, y: Any, y_pred: Any, sample_weight: Any, training: bool = True
) -> Any:
    return model._compute_loss(x, y, y_pred, spare_copy(sample_weight), training=training)


def spare_copy(sample_weight: Any) -> Any:
    """On torch, a Keras loss multiplies the mask into its sample weights in place."""
    return keras.tree.map_structure(lambda w: w if w is None else keras.ops.copy(w), sample_weight)


def loss_tracker(model: keras.Model) -> keras.Metric:
    """The mean that Keras logs as `loss`."""
    return model._loss_tracker


def set_log_filter(model: keras.Model, hidden: tuple[str, ...]) -> None:
    """Keep Keras from taking these log entries for metrics.

    It would add them to the list that `train_on_batch` returns, and end an epoch with the first
    replica's logs in place of the metrics of all.
    """
    for name in ("_flatten_metrics_in_order", "_get_metrics_result_or_logs"):
        model.__dict__.pop(name, None)
    if not hidden:
        return
    flatten, finish = model._flatten_metrics_in_order, model._get_metrics_result_or_logs

    def metrics(logs: Any) -> dict[str, Any]:
        return {name: value for name, value in logs.items() if name not in hidden}

    model.__dict__["_flatten_metrics_in_order"] = lambda logs: flatten(metrics(logs))
    model.__dict__["_get_metrics_result_or_logs"] = lambda logs: {**logs, **finish(metrics(logs))}


def update_compiled_metrics(
    model: keras.Model, y: Any, y_pred: Any, mask: Any, sample_weight: Any
) -> None:
    """Update a one-output model's metrics. Keras gives its unweighted ones no mask."""
    metrics = model._compile_metrics
    if metrics is None:
        return
    if not metrics.built:
        metrics.build(y, y_pred)
    for (group,), weight in (
        (metrics._flat_metrics, mask),
        (metrics._flat_weighted_metrics, sample_weight),
    ):
        if group is not None:
            group.update_state(y, y_pred, sample_weight=weight)


def compiled_metric_arguments(model: keras.Model) -> list[Any]:
    """What `compile` was given as `metrics` and `weighted_metrics`."""
    metrics = model._compile_metrics
    given = [] if metrics is None else [metrics._user_metrics, metrics._user_weighted_metrics]
    return [metric for metric in keras.tree.flatten(given) if metric is not None]


def is_step_state(name: str) -> bool:
    """Whether this is the attribute in which Keras keeps JAX's arrays after each step."""
    return name == "_jax_state"


def offer_jax_state(model: keras.Model, state: Any) -> None:
    """Give `fit` values to put back into the variables when it ends."""
    groups = ("trainable", "non_trainable", "optimizer", "metrics")
    model._jax_state = {f"{g}_variables": values for g, values in zip(groups, state, strict=True)}


def optimizer_indices(optimizer: keras.optimizers.Optimizer) -> dict[int, int]:
    """Each variable's place in a built optimizer's lists of slots, by the variable's `id`."""
    return {id(variable): index for index, variable in enumerate(optimizer._trainable_variables)}


class RecordingScope(keras.StatelessScope):
    """A stateless scope that collects losses, and lists the variables assigned in it."""

    def __init__(self, mapping: list[tuple[keras.Variable, Any]]) -> None:
        super().__init__(mapping, collect_losses=True)
        self.assigned: dict[int, keras.Variable] = {}

    def add_update(self, update: tuple[keras.Variable, Any]) -> None:
        super().add_update(update)
        self.assigned[id(update[0])] = update[0]


class OptimizerBase(keras.optimizers.Optimizer):
    """Access to what a wrapper of an `inner_optimizer` stores about itself."""

    @property
    def own_variables(self) -> list[keras.Variable]:
        return list(self._variables)

    @property
    def model_variables(self) -> list[keras.Variable]:
        """The variables that the optimizer was built for."""
        return list(self._trainable_variables)

    def mark_built(self, variables: Sequence[keras.Variable]) -> None:
        """Record the variables, without creating the slots of `Optimizer.build`."""
        self.keep("_trainable_variables", list(variables))
        indices = {self._var_key(variable): i for i, variable in enumerate(variables)}
        self.keep("_trainable_variables_indices", indices)
        self.built = True

    @property
    def _model_variables_moving_average(self) -> Any:
        """What `keras.callbacks.SwapEMAWeights` reads from an optimizer with `use_ema`."""
        return self.inner_optimizer._model_variables_moving_average

    def keep(self, name: str, value: Any) -> None:
        """Set an attribute without adopting the variables in it."""
        object.__setattr__(self, name, value)


class MuonBase(keras.optimizers.Muon):
    """Lets a subclass choose the variables whose updates are orthogonalised."""

    def is_matrix(self, variable: keras.Variable) -> bool:
        raise NotImplementedError

    def _should_use_adamw(self, variable: keras.Variable) -> bool:
        return not self.is_matrix(variable)


class AttentionBase(keras.layers.MultiHeadAttention):
    """The stages of `MultiHeadAttention`, for subclasses that change what lies between."""

    def combined_mask(self, query: Any, value: Any, **masks: Any) -> Any:
        return self._compute_attention_mask(query, value, **masks)

    @property
    def window(self) -> int | None:
        size: int | None = self._sliding_window
        return size

    def allows_shortcuts(self) -> bool:
        """One sequence, heads of one size, plain projections, and no `recording_attention`."""
        dense = self.query_dense
        plain = dense.quantization_mode is None and dense.activity_regularizer is None
        regular = len(dense.partial_output_shape) == 3 and self.key_dim == self.value_dim
        return plain and regular and "_masked_softmax" not in self.__dict__

    def scaled_scores(self, query: Any, key: Any) -> Any:
        """Projected `(batch, tokens, heads, dim)` to `(batch, heads, queries, keys)`."""
        return keras.ops.einsum(self._dot_product_equation, key, query * self.key_dim**-0.5)

    def softmax(self, scores: Any, mask: Any) -> Any:
        return self._masked_softmax(scores, mask)

    @property
    def dropout_seed(self) -> keras.random.SeedGenerator:
        return self._dropout_layer.seed_generator

    def drop(self, weights: Any, training: bool | None) -> Any:
        return self._dropout_layer(weights, training=training) if self.dropout else weights

    def attend(self, weights: Any, value: Any) -> Any:
        """A @ V, for projected values."""
        return keras.ops.einsum(self._combine_equation, weights, value)

    def project_output(self, heads: Any, query: Any) -> Any:
        return self.output_dense(heads * self._gate_dense(query) if self._use_gate else heads)


def set_attention_dropout(attention: keras.layers.MultiHeadAttention, rate: float) -> None:
    """Change the rate of a layer that was built with some dropout."""
    attention._dropout = attention._dropout_layer.rate = rate


@contextlib.contextmanager
def recording_attention(model: keras.Layer) -> Iterator[list[Any]]:
    """Collect the weights of each `MultiHeadAttention` call made inside, in order."""
    recorded: list[Any] = []

    def watch(layer: keras.layers.MultiHeadAttention) -> None:
        softmax, attend = layer._masked_softmax, layer._compute_attention

        def record(*args: Any, **kwargs: Any) -> Any:
            recorded.append(softmax(*args, **kwargs))
            return recorded[-1]

        def unfused(*args: Any, **kwargs: Any) -> Any:
            call = inspect.signature(attend).bind(*args, **kwargs)
            call.arguments["return_attention_scores"] = True
            return attend(*call.args, **call.kwargs)

        layer.__dict__.update(_masked_softmax=record, _compute_attention=unfused)

    layers = [x for x in all_layers(model) if isinstance(x, keras.layers.MultiHeadAttention)]
    try:
        for layer in layers:
            watch(layer)
        yield recorded
    finally:
        for layer in layers:
            layer.__dict__.pop("_masked_softmax", None)
            layer.__dict__.pop("_compute_attention", None)
