import importlib.util
import json

import numpy as np
import pytest
from helpers import (
    BACKEND,
    MOLECULES,
    SMALL_PRESETS,
    TINY,
    assert_close,
    randomize,
    run_python,
)

import kerasgraph as kg
from kerasgraph.models import GradformerBackbone, GraphBackbone, GraphClassifier, GraphRegressor


def regressor(preset="gradformer_small", **options):
    model = randomize(GraphRegressor.from_preset(preset, **{**TINY, **options}))
    model.adapt(kg.data.from_smiles(["C", "N"], [10, 30]))
    return model


def predict(model):
    return model.predict(MOLECULES, verbose=0)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder, model = tmp_path_factory.mktemp("presets") / "mine", regressor()
    model.save_to_preset(folder)
    return folder, model


@pytest.mark.parametrize("name", kg.list_presets())
def test_every_preset_builds_and_has_a_recipe(name):
    from kerasgraph.runs.recipe import Recipe

    preset = kg.presets.find_preset(name)
    config = preset.config
    assert config["description"] and config["origin"] and config["license"]
    assert Recipe(**config["recipe"]).make_optimizer(10)
    if preset.upstream:
        assert config["preprocessing"] and config["verified"] in (True, False)
        assert config["backbone"]["config"]["gfsa_order"] >= 2
    if preset.task_module == "models":
        model = GraphClassifier.from_preset(name, load_weights=False, num_layers=1)
        assert model.featurizer is None or model.featurizer.canonical != bool(preset.upstream)
        assert model.output.shape == (None, 1)


@pytest.mark.contract
@pytest.mark.parametrize("preset", SMALL_PRESETS)
def test_config_round_trip(preset):
    model = regressor(preset, gfsa="even", dtype="mixed_bfloat16", featurizer={"canonical": False})
    model.backbone.get_layer("node_embedding").trainable = False
    config = json.loads(json.dumps(model.get_config()))
    clone = GraphRegressor.from_config(config)
    assert len(clone.trainable_weights) == len(model.trainable_weights)
    assert clone.backbone.get_layer("block_0").compute_dtype == "bfloat16"
    assert not clone.featurizer.canonical
    clone.set_weights(model.get_weights())
    assert_close(predict(clone), predict(model))
    with pytest.raises(ValueError, match="upgrade"):
        GraphRegressor.from_config({**config, "format_version": 2})


LOAD = """
import json, sys, keras, kerasgraph as kg
for stem in sys.argv[2:]:
    whole = keras.saving.load_model(stem + ".keras")
    assert isinstance(whole.optimizer, kg.optimizers.GraphSAM)
    assert int(whole.optimizer.iterations) == 1
    assert whole.target_names == ["y"]
    for model in (whole, type(whole).from_preset(stem)):
        print(model.predict(json.loads(sys.argv[1]), verbose=0).tolist())
"""


@pytest.mark.contract
def test_files_open_in_a_new_process_on_another_backend(tmp_path):
    data = kg.data.from_smiles(MOLECULES, np.arange(12) % 2, target_names=["y"])
    models = [
        regressor("gradformer_molhiv", random_walk_dim=4),
        randomize(GraphClassifier.from_preset("graphormer_small", gfsa=True, **TINY)),
    ]
    stems = [tmp_path / "first", tmp_path / "second"]
    for model, stem in zip(models, stems, strict=True):
        model.compile(
            kg.optimizers.GraphSAM("adamw"), kg.losses.MaskedMeanSquaredError(), jit_compile=False
        )
        model.fit(data, verbose=0)
        model.save(f"{stem}.keras")
        model.save_to_preset(stem)
    other = {"tensorflow": "jax", "jax": "torch", "torch": "tensorflow"}[BACKEND]
    other = other if importlib.util.find_spec(other) else BACKEND
    lines = run_python(LOAD, json.dumps(MOLECULES), *stems, KERAS_BACKEND=other).splitlines()
    expected = [predict(model) for model in models for _ in range(2)]
    assert_close([np.array(json.loads(line)) for line in lines], expected, 1e-4)


def test_a_backbone_alone(saved, tmp_path):
    folder, model = saved
    expected = model.backbone.predict(MOLECULES)
    GradformerBackbone.from_preset(folder).save_to_preset(tmp_path / "backbone")
    model.backbone.save(tmp_path / "backbone.keras")
    task = GraphClassifier.from_preset(tmp_path / "backbone")
    for backbone in (task.backbone, kg.load_model(tmp_path / "backbone.keras")):
        assert_close(backbone.predict(MOLECULES), expected)
    with pytest.raises(ValueError, match="not a GraphormerBackbone"):
        kg.models.GraphormerBackbone.from_preset(folder)


def test_gfsa_can_be_added_to_stored_weights(saved):
    folder, model = saved
    assert_close(predict(GraphRegressor.from_preset(folder, gfsa=True)), predict(model), 1e-4)


def test_a_new_head_is_never_silent(saved):
    folder, model = saved
    with pytest.warns(UserWarning, match="new, untrained head"):
        other = GraphRegressor.from_preset(folder, num_tasks=3)
    assert_close(other.backbone.get_weights(), model.backbone.get_weights())
    with pytest.raises(ValueError, match="no head for a GraphClassifier"):
        GraphClassifier.from_preset(folder, load_head=True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"num_layers": 2}, "missing: backbone/block_1"),
        ({"decay_mask": False}, "unexpected: backbone/decay_mask/start"),
        ({"intermediate_dim": 8}, r"misshapen: .*stored \(16,\), needed \(8,\)"),
        ({"head_dims": [3]}, "misshapen: head_dense_0"),
    ],
)
def test_weights_must_fit(saved, options, message):
    with pytest.raises(ValueError, match=message):
        GraphRegressor.from_preset(saved[0], **options)
    assert GraphRegressor.from_preset(saved[0], load_weights=False, **options).built


def test_bad_presets(saved, tmp_path):
    with pytest.raises(ValueError, match="Did you mean 'gradformer_small'"):
        GraphBackbone.from_preset("gradformer_smal")
    with pytest.raises(TypeError, match="no argument 'layers'"):
        GraphRegressor.from_preset("gradformer_small", layers=2)
    with pytest.raises(FileExistsError):
        saved[1].save_to_preset(saved[0])
    saved[1].save_to_preset(tmp_path)
    weights = tmp_path / "model.safetensors"
    weights.write_bytes(weights.read_bytes()[:-9])
    with pytest.raises(ValueError, match="truncated"):
        GraphRegressor.from_preset(tmp_path)
    with pytest.raises(ValueError, match="damaged"):
        kg.load_model(weights)


def test_a_hub_address(saved, monkeypatch):
    def snapshot(repository, revision, allow_patterns):
        if (repository, revision) != ("owner/mine", "v1"):
            raise RuntimeError("404")
        return saved[0]

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot)
    assert_close(predict(GraphRegressor.from_preset("hf://owner/mine@v1")), predict(saved[1]))
    with pytest.raises(OSError, match="Could not download hf://owner/other"):
        GraphRegressor.from_preset("hf://owner/other")
