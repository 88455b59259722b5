"""`export`, for the graph models."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import keras

from kerasgraph.data import UNREACHABLE
from kerasgraph.files import PathLike
from kerasgraph.layers.common import Mixin

_ON_TENSORFLOW = (
    "import sys; sys.path[:] = sys.argv[3:]; import kerasgraph; "
    "kerasgraph.load_model(sys.argv[1], compile=False).export(sys.argv[2])"
)


class Exporting(Mixin):
    """A SavedModel that takes graphs of any size, from any backend."""

    def export(
        self, filepath: PathLike, format: str = "tf_saved_model", *args: Any, **kwargs: Any
    ) -> None:
        """Write a SavedModel that runs on TensorFlow alone. docs/models.md shows how.

        Its `serve` takes a packed batch, and its `serve_graph` one graph's arrays. Another
        format, or an `input_signature` of your own, is left to Keras.
        """
        if format != "tf_saved_model" or args[1:] or set(kwargs) - {"verbose"}:
            keras.Model.export(self, filepath, format, *args, **kwargs)
        elif keras.backend.backend() == "tensorflow":
            from kerasgraph.backend import saved_model

            inputs = getattr(self, "members", [self])[0].input
            saved_model.write(self, inputs, os.fspath(filepath), UNREACHABLE)
        else:  # JAX would fix the shapes, and torch needs XLA's plugin
            with tempfile.TemporaryDirectory() as folder:
                self.save(file := Path(folder, "model.keras"))
                command = [sys.executable, "-c", _ON_TENSORFLOW, file, filepath, *sys.path]
                settings = {**os.environ, "KERAS_BACKEND": "tensorflow"}
                result = subprocess.run(command, env=settings, capture_output=True, text=True)
            if result.returncode:
                raise RuntimeError(f"TensorFlow could not export it:\n{result.stderr[-2000:]}")
