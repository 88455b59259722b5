"""Folders that `transformers` saves with random weights, and the real checkpoints."""

import json

import numpy as np
import pytest
from helpers import assert_close, to_numpy
from hub_helpers import AWKWARD_TEXTS, TEXTS, images, their_outputs, trained_tokenizer
from PIL import Image

import kerasgraph as kg

pytestmark = pytest.mark.peer
PAIRS = (AWKWARD_TEXTS, TEXTS[:5])
SIZES = {"num_hidden_layers": 2, "num_attention_heads": 2, "hidden_size": 8}
SIZES |= {"intermediate_size": 12, "layer_norm_eps": 1e-2}


@pytest.fixture
def transformers():
    pytest.importorskip("torch")
    return pytest.importorskip("transformers")


@pytest.fixture
def save(transformers, tmp_path):
    import torch

    def write(architecture, vocabulary=None, saving=None, dtype="float32", **config):
        if vocabulary:
            trained_tokenizer(vocabulary).save_model(str(tmp_path))
            config["vocab_size"] = trained_tokenizer(vocabulary).get_vocab_size()
        torch.manual_seed(0)
        kind = getattr(transformers, architecture)
        model = kind(kind.config_class(**SIZES | config))
        for weight in model.parameters():
            weight.data += 0.3 * torch.randn_like(weight)
        model.to(getattr(torch, dtype)).save_pretrained(tmp_path, **saving or {})
        return tmp_path

    return write


def assert_same_tokens(ours, theirs):
    real = theirs["attention_mask"] == 1
    assert (ours["padding_mask"].sum(1) == real.sum(1)).all()
    for mine, name in (("token_ids", "input_ids"), ("segment_ids", "token_type_ids")):
        if mine in ours:
            assert (ours[mine][ours["padding_mask"] == 1] == theirs[name][real]).all()


@pytest.mark.contract
@pytest.mark.parametrize(
    ("family", "vocabulary", "config"),
    [
        ("Bert", "wordpiece", {"saving": {"max_shard_size": "5KB"}}),
        ("Roberta", "roberta", {"type_vocab_size": 1, "dtype": "bfloat16"}),
        ("Albert", "wordpiece", {"num_hidden_layers": 4, "num_hidden_groups": 2}),
    ],
)
def test_text_classifiers(transformers, save, family, vocabulary, config):
    architecture = f"{family}ForSequenceClassification"
    folder = save(architecture, vocabulary, id2label={0: "no", 1: "maybe", 2: "yes"}, **config)
    if family == "Albert":
        transformers.BertTokenizer.from_pretrained(folder).save_pretrained(folder)
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(
            json.dumps(config | {"tokenizer_class": "BertTokenizer"})
        )
    model = kg.hub.TextClassifier.from_preset(folder, gfsa=True)
    theirs = their_outputs(transformers, folder, architecture, PAIRS)
    assert_same_tokens(model.preprocessor(PAIRS), theirs)
    assert_close(model.predict(PAIRS, verbose=0), theirs["logits"], 1e-4)
    assert model.class_names == ["no", "maybe", "yes"]


@pytest.mark.contract
@pytest.mark.parametrize(
    ("architecture", "processor"),
    [
        ("ViTForImageClassification", {"size": {"height": 16, "width": 16}}),
        ("DeiTForImageClassification", {"size": {"shortest_edge": 19}, "crop_size": 16}),
        ("DeiTForImageClassificationWithTeacher", {"size": 21, "crop_size": 16}),
    ],
)
def test_image_classifiers(transformers, save, architecture, processor):
    folder = save(architecture, image_size=16, patch_size=4, num_labels=3)
    kind = getattr(transformers, architecture.partition("For")[0] + "ImageProcessorPil")
    size = processor["size"]
    size = size if isinstance(size, dict) else {"height": size, "width": size}
    statistics = {"image_mean": [0.485, 0.456, 0.406], "image_std": [0.229, 0.224, 0.225]}
    kind(**processor | statistics | {"size": size}).save_pretrained(folder)
    model = kg.hub.ImageClassifier.from_preset(folder, gfsa="even")
    theirs = their_outputs(transformers, folder, architecture, images())
    assert_close(model.preprocessor(images()), theirs["pixel_values"].transpose(0, 2, 3, 1))
    assert_close(model.predict(images(), verbose=0), theirs["logits"], 1e-4)


def check_language_model(transformers, model, folder):
    theirs = their_outputs(transformers, folder, "GPT2LMHeadModel", AWKWARD_TEXTS)
    inputs, real = model.preprocessor(AWKWARD_TEXTS)[0], theirs["attention_mask"] == 1
    assert_same_tokens(inputs, theirs)
    logits = model.predict(AWKWARD_TEXTS, verbose=0)
    assert_close(logits[inputs["padding_mask"] == 1], theirs["logits"][real], 1e-4)

    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    peer = transformers.GPT2LMHeadModel.from_pretrained(folder)
    prompt = tokenizer("the cat", return_tensors="pt")
    ids = peer.generate(**prompt, max_length=14, do_sample=False, pad_token_id=0)[0]
    model.compile(sampler="greedy")
    assert model.generate("the cat", max_length=14) == tokenizer.decode(ids, True)


@pytest.mark.contract
def test_gpt2(transformers, save):
    folder = save("GPT2LMHeadModel", "gpt2", n_inner=12, bos_token_id=0, eos_token_id=0)
    check_language_model(transformers, kg.hub.CausalLM.from_preset(folder, gfsa=[1]), folder)


def test_heads_that_are_new_or_left_out(save):
    folder = save("BertForMaskedLM", "wordpiece")
    with pytest.raises(ValueError, match="Pass `num_classes`"):
        kg.hub.TextClassifier.from_preset(folder)
    with pytest.warns(UserWarning, match="has no pooler"):
        kg.hub.TextClassifier.from_preset(folder, num_classes=2)
    folder = save("BertForSequenceClassification", "wordpiece")
    with pytest.warns(UserWarning, match="new, untrained head"):
        assert kg.hub.TextClassifier.from_preset(folder, num_classes=5).output.shape[1] == 5
    with pytest.raises(ValueError, match=r"Use kerasgraph.hub.TextClassifier"):
        kg.hub.CausalLM.from_preset(folder)
    with pytest.raises(ValueError, match="16 missing"):
        kg.hub.TextClassifier.from_preset(folder, num_layers=3)


def folder_of(name):
    found = kg.presets.find_preset(name)
    assert found.config["verified"]
    real = found.resolved()
    assert real.config["backbone"]["config"].items() >= found.config["backbone"]["config"].items()
    return real.folder


@pytest.mark.full
@pytest.mark.parametrize(
    "name", ["bert_tiny_uncased", "bert_base_uncased", "roberta_base", "albert_base_v2"]
)
def test_real_text_models(transformers, shared, name):
    model = kg.hub.TextClassifier.from_preset(name, num_classes=2, gfsa=True)
    theirs = their_outputs(transformers, folder_of(name), "AutoModel", PAIRS)
    inputs = model.preprocessor(PAIRS)
    assert_same_tokens(inputs, theirs)
    ours = to_numpy(model.backbone(inputs))
    if isinstance(ours, dict):
        np.testing.assert_allclose(ours["pooled_output"], theirs["pooler_output"], atol=1e-4)
        ours = ours["sequence_output"]
    expected = theirs["last_hidden_state"][theirs["attention_mask"] == 1]
    np.testing.assert_allclose(ours[inputs["padding_mask"] == 1], expected, atol=1e-4)

    lines = (shared / "data/glue/RTE/train.tsv").read_text().splitlines()[1:]
    pairs = tuple([line.split("\t")[column] for line in lines] for column in (1, 2))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder_of(name))
    model.preprocessor.sequence_length = 48
    expected = tokenizer(*pairs, truncation=True, padding="max_length", max_length=48)
    assert model.preprocessor(pairs)["token_ids"].tolist() == expected["input_ids"]


@pytest.mark.full
@pytest.mark.parametrize("name", ["distilgpt2", "gpt2"])
def test_real_language_models(transformers, name):
    model = kg.hub.CausalLM.from_preset(name, gfsa=True)
    check_language_model(transformers, model, folder_of(name))


@pytest.mark.full
def test_the_real_vit(transformers, shared):
    paths = sorted((shared / "data/images/photos").iterdir())
    model = kg.hub.ImageClassifier.from_preset("vit_base_patch16_224", gfsa=True)
    pictures = [Image.open(path).convert("RGB") for path in paths]
    folder = folder_of("vit_base_patch16_224")
    theirs = their_outputs(transformers, folder, "ViTForImageClassification", pictures)
    logits = model.predict(paths, verbose=0)
    np.testing.assert_allclose(logits, theirs["logits"], atol=1e-4)
    cat = [path.name for path in paths].index("chelsea.png")
    assert "cat" in model.class_names[logits[cat].argmax()]
