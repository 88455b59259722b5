"""Which layer feeds which, from one traced pass of the model."""

import collections
from typing import Any, NamedTuple

import keras
from keras import layers

from kerasgraph.backend import private
from kerasgraph.layers.walk import watching
from kerasgraph.surface.batches import to_tensors

# Exact types throughout: a subclass may compute anything.
LINEAR = (layers.Dense, layers.Conv1D, layers.Conv2D, layers.Conv3D)
_SCALE_FREE = (keras.activations.linear, keras.activations.relu, keras.activations.leaky_relu)
_ELEMENTWISE = (layers.Activation, layers.ReLU, layers.LeakyReLU, layers.ELU)
_INERT = (layers.Dropout, layers.GaussianDropout, layers.Identity)
_BY_CHANNEL = (
    layers.Flatten,
    layers.PReLU,
    *(
        getattr(layers, f"{name}{rank}D")
        for rank in (1, 2, 3)
        for name in (
            *("MaxPooling", "AveragePooling", "GlobalMaxPooling", "GlobalAveragePooling"),
            *("SpatialDropout", "ZeroPadding", "Cropping", "UpSampling"),
        )
    ),
)


class Call(NamedTuple):
    callee: Any
    inputs: list[Any]
    outputs: list[Any]


class Pair(NamedTuple):
    """Two linear layers, of which the second alone reads the first, through `between`.

    `between` is `None` where a layer's own code lies there, which a trace cannot see.
    """

    first: Any
    second: Any
    between: list[Any] | None

    def unscalable(self) -> str | None:
        """What lies between that is known not to commute with a positive factor."""
        if self.first.activation not in _SCALE_FREE:
            return f"its activation is {getattr(self.first.activation, '__name__', 'custom')}"
        for step in self.between or ():
            if type(step) is layers.Activation:
                free = step.activation in _SCALE_FREE
            elif type(step) is layers.ReLU:
                free = step.max_value is None and not step.threshold
            else:
                free = type(step) is not layers.ELU
            if not free:
                return f"{step.name!r} follows it"
        return None

    def activation(self) -> Any:
        """All that lies between two `Dense` layers as one function, if it acts on each number."""
        known = self.between is not None and all(map(_is_elementwise, self.between))
        if not known or {type(self.first), type(self.second)} != {layers.Dense}:
            return None
        steps = [self.first.activation]
        steps += [step.call for step in self.between or () if type(step) not in _INERT]

        def apply(x: Any) -> Any:
            for step in steps:
                x = step(x)
            return x

        return apply


class Dataflow:
    """The calls of a model's innermost layers, and of the operations in its graph."""

    def __init__(self, model: keras.Model, x: Any) -> None:
        self.calls: list[Call] = []
        self._results: list[Any] = []
        leaves = [layer for layer in private.all_layers(model) if not private.children(layer)]

        def see(callee: Any, arguments: dict[str, Any], output: Any) -> None:
            tensors = list(
                filter(keras.ops.is_tensor, keras.tree.flatten(list(arguments.values())))
            )
            outputs = keras.tree.flatten(output)
            # An inactive dropout returns its input, and is no step of its own.
            if not (len(outputs) == 1 and any(outputs[0] is tensor for tensor in tensors)):
                self.calls.append(Call(callee, tensors, outputs))

        def run(inputs: Any) -> None:
            self.calls.clear()  # a backend may trace twice
            self._results = keras.tree.flatten(private.call_model(model, inputs, training=True))

        with watching(leaves, see, operations=True):
            private.trace(run, [to_tensors(x)])
        self.counts = collections.Counter(id(call.callee) for call in self.calls)
        self._readers = collections.defaultdict(list)
        for call in self.calls:
            for tensor in call.inputs:
                self._readers[id(tensor)].append(call)
        self._made = {id(tensor) for call in self.calls for tensor in call.outputs}

    def follow(self, index: int) -> Pair | str:
        """The pair that starts with this call of a linear layer, or why there is none."""
        call = self.calls[index]
        between: list[Any] = []
        first = call.callee
        while True:
            readers = self._readers[id(call.outputs[0])]
            if any(call.outputs[0] is result for result in self._results):
                return "it gives the model's output"
            if len(readers) > 1:
                return "more than one branch reads it"
            if not readers:
                later = (c for c in self.calls[index + 1 :] if getattr(c.callee, "weights", None))
                call = next(later, call)
                if type(call.callee) in LINEAR and id(call.inputs[0]) not in self._made:
                    return self._pair(first, call.callee, None)
                return "no linear layer reads it"
            call = readers[0]
            if type(call.callee) in LINEAR:
                return self._pair(first, call.callee, between)
            if not (_is_elementwise(call.callee) or type(call.callee) in _BY_CHANNEL):
                return f"{call.callee.name!r} follows it"
            between.append(call.callee)

    def _pair(self, first: Any, second: Any, between: list[Any] | None) -> Pair | str:
        for layer in (first, second):
            if self.counts[id(layer)] > 1:
                return f"{layer.name!r} is called more than once"
        if first is second or second.kernel.shape[-2] % first.kernel.shape[-1]:
            return "no linear layer reads its features"
        return Pair(first, second, between)


def _is_elementwise(step: Any) -> bool:
    if not isinstance(step, keras.Layer):
        return type(step).__name__ in ("Relu", "ReLU", "LeakyRelu")
    return type(step) in (*_ELEMENTWISE, *_INERT)
