"""Our Graphormer, given the files of one that `transformers` ran, has its outputs."""

import json
import shutil

import numpy as np
import pytest
from helpers import JIT, assert_close
from safetensors.numpy import load_file, save_file

import kerasgraph as kg
from kerasgraph.models import GraphClassifier, GraphormerBackbone, GraphRegressor

SMILES = ["CCO", "c1ccccc1O", "[Na+].[Cl-]"]


def predict(model, smiles=SMILES):
    model.jit_compile = JIT
    return model.predict(smiles, verbose=0)


@pytest.fixture
def folder(shared, tmp_path):
    return shutil.copytree(
        shared / "reference/graphormer_tiny", tmp_path / "copy", copy_function=shutil.copyfile
    )


def edit(folder, change=lambda tensors: None, **settings):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps({**config, **settings}))
    tensors = load_file(folder / "model.safetensors")
    change(tensors)
    save_file(tensors, folder / "model.safetensors")


@pytest.mark.contract
@pytest.mark.parametrize(
    ("name", "options", "column"),
    [
        ("graphormer_tiny", {"gfsa": True}, "offset_2"),
        ("graphormer_tiny_bin", {"atom_offset": 3}, "offset_3"),
    ],
)
def test_reference_outputs(shared, name, options, column):
    expected = json.loads((shared / "reference/graphormer_tiny_expected.json").read_text())
    model = GraphRegressor.from_preset(shared / "reference" / name, **options)
    predictions = predict(model, [row["smiles"] for row in expected])
    np.testing.assert_allclose(predictions, [row[column] for row in expected], atol=1e-5)


def test_a_named_preset_reads_the_checkpoint_that_it_points_to(shared, monkeypatch, tmp_path):
    folder = shared / "reference/graphormer_tiny_bin"

    def snapshot(repository, revision, allow_patterns):
        assert repository == "clefourrier/graphormer-base-pcqm4mv2"
        return folder

    monkeypatch.setattr("huggingface_hub.snapshot_download", snapshot)
    model = GraphRegressor.from_preset("graphormer_base_pcqm4mv2")
    expected = predict(GraphRegressor.from_preset(folder))
    assert_close(predict(model), expected)
    model.save_to_preset(tmp_path / "ours")
    assert_close(predict(GraphRegressor.from_preset(tmp_path / "ours")), expected)
    with pytest.raises(TypeError, match=r"atom_offset.*is not one"):
        GraphRegressor.from_preset(tmp_path / "ours", atom_offset=3)


def test_other_table_sizes_and_several_outputs(folder):
    expected = predict(GraphRegressor.from_preset(folder), SMILES[:2])

    def shrink(tensors):
        rows = {"spatial_pos": 16, "in_degree": 8, "out_degree": 9, "edge_dis": 6 * 16}
        for name in tensors:
            for table, count in rows.items():
                if name.endswith(f"{table}_encoder.weight"):
                    tensors[name] = tensors[name][:count]
        head = "classifier.classifier.weight"
        tensors[head] = np.repeat(tensors[head], 3, 0)

    sizes = {"num_spatial": 16, "num_in_degree": 8, "num_out_degree": 9, "num_edge_dis": 6}
    edit(folder, shrink, num_classes=3, **sizes)
    model = GraphClassifier.from_preset(folder, num_classes=3, logits=True)
    assert_close(predict(model, SMILES[:2]), np.repeat(expected, 3, 1))
    assert GraphRegressor.from_preset(folder).num_tasks == 3
    assert GraphormerBackbone.from_preset(folder).arguments["max_degree"] == 6


FC1 = "encoder.graph_encoder.layers.1.fc1.weight"


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda t: t.pop(FC1), {}, r"1 missing: .*layers\.1\.fc1\.weight"),
        (lambda t: t.update(spare=t[FC1]), {}, "1 unexpected: spare"),
        (lambda t: t.update({FC1: t[FC1].T.copy()}), {}, r"fc1.weight \(stored \(32, 48\)"),
        (len, {"num_hidden_layers": 1}, "16 unexpected"),
        (len, {"pre_layernorm": True}, "pre_layernorm=True"),
        (len, {"embedding_dim": "32"}, "embedding_dim='32'"),
        (len, {"model_type": "llama"}, "model_type 'llama'"),
    ],
)
def test_a_checkpoint_that_does_not_fit(folder, change, settings, message):
    edit(folder, change, **settings)
    with pytest.raises(ValueError, match=message):
        GraphRegressor.from_preset(folder)


def test_wrong_requests(folder, monkeypatch):
    with pytest.raises(ValueError, match="`atom_offset` must be 2 or 3"):
        GraphRegressor.from_preset(folder, atom_offset=1)
    with pytest.raises(ValueError, match=r"not a graph model.*kerasgraph.hub"):
        GraphRegressor.from_preset("gpt2")
    (folder / "model.safetensors").unlink()
    with pytest.raises(FileNotFoundError, match=r"neither model.safetensors nor pytorch_model.bin"):
        GraphRegressor.from_preset(folder)

    def offline(*args, **kwargs):
        raise ConnectionError("no route")

    monkeypatch.setattr("huggingface_hub.snapshot_download", offline)
    with pytest.raises(OSError, match=r"Could not download hf://clefourrier.*pass a folder"):
        kg.models.GraphRegressor.from_preset("graphormer_base_pcqm4mv1")
