import re
import tomllib

import keras
import pytest
from helpers import BACKEND, ROOT, run_python

SOURCES = sorted((ROOT / "kerasgraph").rglob("*.py"))


@pytest.mark.contract
def test_import_loads_nothing_heavy():
    # Keras itself imports matplotlib where that is installed, so count from after Keras.
    code = (
        "import sys, keras; before = set(sys.modules); import kerasgraph;"
        "print(*{name.split('.')[0] for name in set(sys.modules) - before});"
        "print('tensorflow' in sys.modules)"
    )
    added, tensorflow = run_python(code).splitlines()
    heavy = {"rdkit", "matplotlib", "keras_hub", "spektral", "tensorflow_datasets", "typer"}
    assert not heavy & set(added.split())
    assert BACKEND != "jax" or tensorflow == "False"


def test_keras_hub_imports():
    assert "BertBackbone" in run_python("import keras_hub; print(keras_hub.models.BertBackbone)")


def test_every_package_is_listed_for_the_wheel():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["packages"]
    found = {".".join(path.parent.relative_to(ROOT).parts) for path in SOURCES}
    assert set(listed) == found | {"kerasgraph.zoo"}


def test_only_one_file_reaches_into_keras():
    for path in SOURCES:
        if path.name != "private.py":
            text = path.read_text()
            assert not re.search(r"(from|import) keras\.src", text), path
            assert not re.search(r"\b(layer|optimizer|metric)\._[a-z]", text), path


@pytest.mark.contract
def test_private_keras_names_are_still_there():
    attention = keras.layers.MultiHeadAttention(1, 1, use_gate=True)
    attention.build((1, 1, 1), (1, 1, 1))
    model = keras.Sequential([keras.Input((1,)), keras.layers.Dense(1)])
    model.compile("sgd", "mse", metrics=["mae"])
    model.test_on_batch(keras.ops.ones((1, 1)), keras.ops.ones((1, 1)))
    owners = [attention, model, model.optimizer, model.metrics[1], keras.metrics.AUC()]
    owners.append(keras.optimizers.SGD(use_ema=True))
    owners[-1].build(model.trainable_variables)
    known = {name for owner in owners for name in dir(owner)} | {"_jax_state"}
    text = (ROOT / "kerasgraph/backend/private.py").read_text()
    used = set(re.findall(r"[.\"](_[a-z][a-z_]*[a-z])\b", text))
    assert len(used) > 15
    missing = used - known - set(re.findall(r"def (_\w+)", text))
    assert not missing, f"Keras moved {missing}: update kerasgraph/backend/private.py"
