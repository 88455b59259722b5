import json

import keras
import numpy as np
import pytest
from helpers import assert_close, randomize, run_python, to_numpy
from hub_helpers import TEXTS, causal_lm, image_classifier, images, text_classifier
from keras import ops
from PIL import Image

import kerasgraph as kg
from kerasgraph.layers.walk import attention_layers

pytestmark = pytest.mark.slow
LABELS = [0, 1, 1, 0, 1, 0]
TASKS = {
    "TextClassifier": (text_classifier, (TEXTS, TEXTS[::-1]), LABELS),
    "ImageClassifier": (image_classifier, images(), LABELS),
    "CausalLM": (causal_lm, TEXTS, None),
}
RELOAD = """
import json, pathlib, sys, keras, numpy as np, kerasgraph as kg
for path in map(pathlib.Path, sys.argv[1:]):
    x = json.loads(path.with_suffix(".json").read_text())
    x = tuple(x) if "Text" in path.name else list(map(np.array, x)) if "Image" in path.name else x
    saved = keras.saving.load_model(path.with_suffix(".keras"))
    preset = getattr(kg.hub, path.name).from_preset(path)
    assert type(saved.optimizer).__name__ == "SAM" and saved.optimizer.iterations.numpy() == 4
    assert len(saved.trainable_weights) == 3
    np.save(path.with_suffix(".npy"), [model.predict(x, verbose=0) for model in (saved, preset)])
"""


@pytest.mark.contract
def test_gfsa_and_sam_train_on_raw_inputs_and_survive_saving(tmp_path):
    expected = {}
    for name, (make, x, y) in TASKS.items():
        model = make(dropout=0.1)
        before, weights = model.predict(x, verbose=0), to_numpy(model.weights)
        kept = list(model.weights)
        assert kg.apply_gfsa(model, order=4, layers=[1], freeze=True) is model
        assert_close(model.predict(x, verbose=0), before)
        model.compile(kg.optimizers.SAM(keras.optimizers.Adam(0.1)))
        history = model.fit(x, y, batch_size=3, epochs=2, verbose=0).history
        assert history["gradient_passes"] == [2, 2] and np.isfinite(history["loss"]).all()
        assert_close(kept, weights, 0)
        expected[name] = model.predict(x, verbose=0)
        assert np.abs(expected[name] - before).max() > 1e-4
        model.save(tmp_path / f"{name}.keras")
        model.save_to_preset(tmp_path / name)
        (tmp_path / f"{name}.json").write_text(json.dumps(x, default=np.ndarray.tolist))
    run_python(RELOAD, *[tmp_path / name for name in TASKS], KERAS_BACKEND="tensorflow")
    for name, predictions in expected.items():
        assert_close(list(np.load(tmp_path / f"{name}.npy")), [predictions] * 2, 1e-4)


@pytest.mark.contract
@pytest.mark.parametrize("options", [{"gfsa": "even"}, {"gfsa": True, "gfsa_exact": True}])
def test_cached_decoding_equals_uncached(options):
    model = randomize(causal_lm(gfsa_order=4, **options), 0.6)
    model.compile(sampler="greedy")
    prompts = model.preprocessor.generate_preprocess(["the cat sat", "a"], 10)
    ids, given = (np.array(to_numpy(prompts[name])) for name in ("token_ids", "padding_mask"))

    def uncached():
        return model.predict_on_batch({"token_ids": ids, "padding_mask": np.ones_like(ids)})

    for index in range(1, 10):
        ids[:, index] = np.where(
            given[:, index], ids[:, index], uncached()[:, index - 1].argmax(-1)
        )
    texts = model.generate(["the cat sat", "a"], max_length=10, stop_token_ids=None)
    assert texts == model.preprocessor.tokenizer.detokenize(ids, skip_special_tokens=True)

    cache, steps = model.empty_cache(2, 10), []
    for start, stop in [(0, 4), (4, 5), (5, 10)]:
        logits, _, cache = model.call_with_cache(ops.array(ids[:, start:stop]), cache, start)
        steps.append(to_numpy(logits))
    assert_close(np.concatenate(steps, 1), uncached(), 1e-4)


def test_generation_follows_later_changes_and_other_samplers(tmp_path):
    model = causal_lm()
    model.compile(sampler="beam")
    text = model.generate("the cat", max_length=8)
    assert text.startswith("the cat") and isinstance(model.generate("", max_length=8), str)
    assert kg.apply_gfsa(model).generate("the cat", max_length=8) == text
    model.save(tmp_path / "model.keras")
    assert kg.load_model(tmp_path / "model.keras").generate("the cat", max_length=8) == text
    with pytest.raises(ValueError, match=r"Prompt 1 has \d+ tokens, but max_length=3"):
        model.generate(["a", TEXTS[0]], max_length=3)
    with pytest.raises(ValueError, match="2 to 32 tokens"):
        model.generate("a", max_length=33)


def test_the_language_models_loss_is_the_mean_over_real_tokens():
    model = causal_lm()
    logits, losses = model.predict(TEXTS, verbose=0), []
    for row, ids in zip(logits, model.preprocessor.tokenizer(TEXTS), strict=True):
        scores = row - np.log(np.exp(row).sum(-1, keepdims=True))
        losses += [-scores[position, token] for position, token in enumerate(ids[1:])]
    assert_close(model.evaluate(TEXTS, verbose=0, return_dict=True)["loss"], np.mean(losses), 1e-4)


@pytest.mark.contract
def test_datasets_give_what_lists_give():
    import tensorflow as tf

    pictures = np.stack([image[:12] for image in images()])
    for model, x in ((text_classifier(), (TEXTS, TEXTS)), (image_classifier(), pictures)):
        dataset = tf.data.Dataset.from_tensor_slices((x, LABELS)).batch(3)
        assert_close(model.predict(dataset, verbose=0), model.predict(x, 3, verbose=0))
        history = model.fit(dataset, validation_data=(x, LABELS), shuffle=False, verbose=0).history
        assert_close(history["val_loss"][0], model.evaluate(dataset, verbose=0)[0])


def test_forms_of_text():
    model = text_classifier()
    convert = model.preprocessor
    pairs = convert((TEXTS[:2], TEXTS[2:4]))
    assert_close(convert(list(zip(TEXTS[:2], TEXTS[2:4], strict=True))), pairs)
    assert_close(convert(np.array([text.encode() for text in TEXTS])), convert(TEXTS))
    assert pairs["segment_ids"][1].tolist() == [0] * 4 + [1] * 8 + [0] * 4
    with pytest.warns(UserWarning, match="1 text.*first row 1.*32 tokens"):
        assert convert(["a", "cat " * 50])["token_ids"].shape == (2, 32)
    for x, y, message in [
        (["a", None], [0, 1], "text at row 1, but found None"),
        ((TEXTS, TEXTS[1:]), LABELS, "6 and 5 texts"),
        (TEXTS[:2], [0, 2], "row 1 is 2.*0 to 1"),
        (TEXTS[:2], ["yes", "no"], "must be numbers"),
        ([], [], "no inputs"),
    ]:
        with pytest.raises((TypeError, ValueError), match=message):
            model.fit(x, y)
    model.preprocessor = None
    with pytest.raises(ValueError, match="no preprocessor"):
        model.predict(TEXTS)


def test_forms_of_images(tmp_path):
    model, image = image_classifier(), images(1)[0]
    convert, picture = model.preprocessor, Image.fromarray(image)
    picture.save(tmp_path / "image.png")
    forms = [picture, tmp_path / "image.png", image.astype("float32"), picture.convert("RGBA")]
    assert_close(convert(forms), np.stack([convert(image)] * 4))
    assert_close(convert(image[..., 0]), convert(image[..., [0, 0, 0]]))
    smooth = np.tile(np.linspace(50.2, 200, 20), (20, 1))
    assert_close(convert(smooth), convert(smooth.round()), 0.01)
    with pytest.warns(UserWarning, match="should run to 255"):
        convert(image / 255)
    for x, message in [(image - 9.0, "from 0 to 255"), ([image.transpose(2, 0, 1)], "shape")]:
        with pytest.raises(ValueError, match=message):
            convert(x)
    with pytest.raises(ValueError, match="6 images, but 2 labels"):
        model.fit(images(), [0, 1])


def test_images_are_shuffled_with_their_labels_and_the_last_validate(monkeypatch):
    model, seen = image_classifier(), []
    original = model.preprocess_samples

    def record(self, x, y=None, sample_weight=None):
        seen.append(tuple(len(image) for image in x))
        assert [(size - 12) // 3 % 2 for size in seen[-1]] == y.tolist()
        return original(x, y, sample_weight)

    monkeypatch.setattr(type(model), "preprocess_samples", record)
    model.fit(images(8), np.arange(8) % 2, batch_size=6, epochs=3, validation_split=0.25, verbose=0)
    assert {batch for batch in seen if len(batch) == 2} == {(30, 33)}
    assert len({batch for batch in seen if len(batch) == 6}) >= 3


@pytest.mark.parametrize(
    "name", [n for n in kg.list_presets() if kg.presets.find_preset(n).task_module == "hub"]
)
def test_each_presets_architecture_builds_offline(name):
    config = kg.presets.find_preset(name).config["backbone"]
    small = {"num_layers": 1, "hidden_dim": 12, "intermediate_dim": 4}
    backbone = getattr(kg.hub, config["class"]).from_preset(name, False, gfsa=True, **small)
    assert attention_layers(backbone)[0].order == config["config"]["gfsa_order"]


def test_overrides_and_wrong_ones(tmp_path):
    text_classifier(dropout=0.1, attention_dropout=0.2).save_to_preset(tmp_path)
    load = kg.hub.TextClassifier.from_preset
    model = load(tmp_path, dropout=0.0, sequence_length=20, dtype="mixed_bfloat16", gfsa=True)
    inputs = model.preprocessor(TEXTS)
    assert inputs["token_ids"].shape == (6, 20) and model.backbone.compute_dtype == "bfloat16"
    assert_close(model(inputs, training=True), model(inputs))
    with pytest.raises(TypeError, match="no argument 'num_layer'"):
        load(tmp_path, num_layer=1)
    with pytest.raises(ValueError, match="Did you mean 'bert_base_uncased'"):
        load("bert_base_uncase", num_classes=2)
    with pytest.raises(ValueError, match="even ones alone"):
        kg.hub.AlbertBackbone.from_preset("albert_base_v2", False, gfsa="even", hidden_dim=12)
    (tmp_path / "tokenizer.json").write_text("{")
    with pytest.raises(ValueError, match=r"tokenizer's files.*damaged"):
        load(tmp_path)


@pytest.mark.peer
def test_examples_as_tfds_gives_them():
    import tensorflow as tf
    from tensorflow_datasets import features

    def decoded(kinds, **columns):
        spec = features.FeaturesDict({**kinds, "label": features.ClassLabel(num_classes=2)})
        rows = zip(*columns.values(), LABELS, strict=True)
        rows = [dict(zip([*columns, "label"], row, strict=True)) for row in rows]
        records = tf.data.Dataset.from_tensor_slices(list(map(spec.serialize_example, rows)))
        return records.map(spec.deserialize_example)

    texts = dict.fromkeys(("premise", "hypothesis"), features.Text())
    pairs = decoded(texts, premise=TEXTS, hypothesis=TEXTS[::-1])
    pictures = decoded({"image": features.Image(encoding_format="png")}, image=images())
    for model, x, dataset in (
        (text_classifier(), (TEXTS, TEXTS[::-1]), pairs),
        (text_classifier(), (TEXTS, TEXTS[::-1]), pairs.batch(4)),
        (text_classifier(), TEXTS, pairs.map(lambda e: (e["premise"], e["label"]))),
        (image_classifier(), images(), pictures),
    ):
        assert_close(model.predict(dataset, verbose=0), model.predict(x, verbose=0))
        history = model.fit(dataset, validation_data=dataset, shuffle=False, verbose=0).history
        assert_close(history["val_loss"][0], model.evaluate(x, LABELS, verbose=0)[0])
    with pytest.raises(ValueError, match="which feature is the text, among: a, b"):
        text_classifier().predict(pairs.map(lambda e: {"a": e["premise"], "b": e["premise"]}))
