"""Opening saved models."""

import importlib
import json
import warnings
import zipfile
from pathlib import Path
from typing import Any

import keras

from kerasgraph.files import PathLike
from kerasgraph.presets.preset import HUB_TASKS


def load_model(path: PathLike, custom_objects: Any = None, compile: bool = True) -> Any:
    """Load a `.keras` file, or the model in a folder that `kerasgraph train` wrote.

    Unlike `keras.saving.load_model`, this also restores the optimizer of a model that
    overrides `compile`, as keras-hub's tasks do, if it is one of our wrappers.

    Example:
        >>> load_model("run").predict(["CCO"])  # doctest: +SKIP
    """
    file = Path(path) / "model.keras" if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise FileNotFoundError(f"There is no model at {file}.")
    try:
        with zipfile.ZipFile(file) as archive:
            config = json.loads(archive.read("config.json"))
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise ValueError(f"{file} is damaged, or is not a .keras file: {error}") from None
    kind = keras.saving.get_registered_object(config.get("registered_name"), custom_objects)
    usual = (
        config.get("module") in ("keras", "keras.src.models.functional")
        or str(config.get("module")).startswith("kerasgraph.hub")
        or getattr(kind, "compile", None) is keras.Model.compile
    )
    settings = config.get("compile_config") or {}
    if not compile or usual or "kerasgraph.optimizers" not in json.dumps(settings):
        return keras.saving.load_model(file, custom_objects, compile)
    with warnings.catch_warnings():  # the model compiles itself, with an optimizer we replace
        warnings.filterwarnings("ignore", "Skipping variable loading for optimizer")
        model = keras.saving.load_model(file, custom_objects, compile=False)
    with keras.saving.custom_object_scope(custom_objects or {}):
        keras.Model.compile(model, **keras.saving.deserialize_keras_object(settings))
    model.optimizer.build(model.trainable_variables)
    model.load_weights(file)
    return model


def _register_stand_in(name: str) -> None:
    """Let Keras load a class of `kerasgraph.hub`, whose import then replaces the stand-in."""

    def from_config(config: dict[str, Any]) -> Any:
        return getattr(importlib.import_module("kerasgraph.hub"), name).from_config(config)

    methods = {"from_config": staticmethod(from_config), "get_config": None}
    keras.saving.register_keras_serializable("kerasgraph")(type(name, (), methods))


for _name in {*HUB_TASKS, *HUB_TASKS.values()}:
    _register_stand_in(_name)
