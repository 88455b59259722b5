"""An optimizer that leaves the update itself to another."""

from collections.abc import Sequence
from typing import Any

import keras

from kerasgraph.backend import private


def _delegated(name: str) -> Any:
    def write(self: Any, value: Any) -> None:
        if "inner_optimizer" in self.__dict__:  # the base class sets defaults before that
            setattr(self.inner_optimizer, name, value)

    return property(lambda self: getattr(self.inner_optimizer, name), write)


class OptimizerWrapper(private.OptimizerBase):
    """Shows Keras and its callbacks the learning rate and settings of `inner_optimizer`."""

    learning_rate = _delegated("learning_rate")
    iterations = _delegated("iterations")
    loss_scale_factor = _delegated("loss_scale_factor")
    weight_decay = _delegated("weight_decay")
    use_ema = _delegated("use_ema")
    ema_momentum = _delegated("ema_momentum")
    gradient_accumulation_steps = _delegated("gradient_accumulation_steps")

    def __init__(self, inner_optimizer: keras.Optimizer | str, name: str | None = None) -> None:
        if not isinstance(inner_optimizer, keras.optimizers.Optimizer | str):
            raise TypeError(
                "`inner_optimizer` must be a Keras optimizer, such as keras.optimizers.AdamW(), "
                f"or the name of one. Received: {inner_optimizer!r}."
            )
        if isinstance(inner_optimizer, keras.optimizers.LossScaleOptimizer):
            raise ValueError(
                "Loss scaling goes outside: LossScaleOptimizer(SAM(optimizer)). Under "
                "mixed_float16, `compile` adds it by itself."
            )
        super().__init__(learning_rate=0.0, name=name)
        self.inner_optimizer = keras.optimizers.get(inner_optimizer)

    def build(self, variables: Sequence[keras.Variable]) -> None:
        if not self.inner_optimizer.built:
            self.inner_optimizer.build(variables)
        self.mark_built(variables)

    def add_state(
        self, name: str, shape: Any = (), dtype: str = "float32", value: float = 0
    ) -> Any:
        initializer = keras.initializers.Constant(value)
        return self.add_variable(shape, initializer, dtype, "only_first_replica", name=name)

    @property
    def variables(self) -> list[keras.Variable]:
        return [*self.own_variables, *self.inner_optimizer.variables]

    def apply(self, grads: Sequence[Any], trainable_variables: Any = None) -> None:
        if not self.built:
            self.build(trainable_variables)
        self.inner_optimizer.apply(grads, trainable_variables)

    def scale_loss(self, loss: Any) -> Any:
        return self.inner_optimizer.scale_loss(loss)

    def exclude_from_weight_decay(self, var_list: Any = None, var_names: Any = None) -> None:
        self.inner_optimizer.exclude_from_weight_decay(var_list, var_names)

    def finalize_variable_values(self, var_list: Sequence[keras.Variable]) -> None:
        self.inner_optimizer.finalize_variable_values(var_list)

    def set_weights(self, weights: Sequence[Any]) -> None:
        own = len(self.own_variables)
        super().set_weights(weights[:own])
        self.inner_optimizer.set_weights(weights[own:])

    # Keras saves the inner optimizer by itself, as an attribute.

    def save_own_variables(self, store: Any) -> None:
        for index, variable in enumerate(self.own_variables):
            store[str(index)] = keras.ops.convert_to_numpy(variable)

    def load_own_variables(self, store: Any) -> None:
        if len(store.keys()) != len(self.own_variables):
            # Keras's own warning, for a file that another optimizer wrote.
            super().load_own_variables({})
            return
        for index, variable in enumerate(self.own_variables):
            variable.assign(store[str(index)])

    def get_config(self) -> dict[str, Any]:
        inner = keras.saving.serialize_keras_object(self.inner_optimizer)
        return {"name": self.name, "inner_optimizer": inner}

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Any:
        return cls(
            **{
                name: keras.saving.deserialize_keras_object(value, custom_objects=custom_objects)
                for name, value in config.items()
            }
        )


def wrappers_of(optimizer: Any) -> list[Any]:
    """An optimizer and those inside it, outermost first."""
    chain = []
    while optimizer is not None:
        chain.append(optimizer)
        optimizer = getattr(optimizer, "inner_optimizer", None)
    return chain
