"""Everything that differs between TensorFlow, JAX and torch.

Each backend's module has the same functions:

- `read(variable)`: its value now, as a tensor that later assignments leave alone.
- `gradients(function, variables, values)`: differentiate `function(values)`, which
  returns a scalar and anything else. Returns dense gradients, `None` where a
  variable is unused, and the function's second result.
- `value_and_gradient(function, tensor)`: a scalar function's value and gradient, which
  can be differentiated again.
- `jit(function)`: the function compiled by XLA, where the backend has it.
- `run_step(model, step, *args)`: run `step(data)`, which assigns to variables, as
  that backend's `train_step(*args)`.
- `extend_step(model, result, step, data)`: what `train_step` returns, given the `result` of
  the usual step, if `step(data)` then assigns to variables and returns more logs.
- `apply_gradients(optimizer, gradients, variables, when)`: an optimizer's update,
  skipped where `when` is a false scalar.
- `repeatable_passes(model)`: a function from `keep` to a context for one pass, for state
  that Keras does not track. Each pass draws the same random numbers, and one that is not
  kept leaves no trace.
- `seed_untracked(seed)`: seed the random numbers whose state is in no Keras variable.
- `guard(model, train_function)`: keep the model usable if a step raises.

`devices.py` has what concerns devices and processes.
"""

import importlib

import keras

if keras.backend.backend() not in ("tensorflow", "jax", "torch"):
    raise ImportError(
        "kerasgraph runs on the TensorFlow, JAX and torch backends of Keras. "
        f"Received: KERAS_BACKEND={keras.backend.backend()}."
    )

_module = importlib.import_module(f"kerasgraph.backend.on_{keras.backend.backend()}")

read = _module.read
gradients = _module.gradients
value_and_gradient = _module.value_and_gradient
jit = _module.jit
run_step = _module.run_step
extend_step = _module.extend_step
apply_gradients = _module.apply_gradients
repeatable_passes = _module.repeatable_passes
seed_untracked = _module.seed_untracked
guard = _module.guard
SUPPORTS_XLA: bool = keras.backend.backend() != "torch"
