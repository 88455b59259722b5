"""Pretrained models fine-tuned with and without GFSA, by the same recipe.

python benchmarks/gfsa_pretrained.py glue       tiny BERT on MRPC and RTE, three seeds
python benchmarks/gfsa_pretrained.py beans      the ViT's last two blocks on bean leaves
python benchmarks/gfsa_pretrained.py wikitext   distilgpt2 on WikiText-2

Nothing is tuned, and the last epoch's weights are scored.
"""

import dataclasses
import math

import common
import numpy as np

VARIANTS = {
    "plain": {},
    "GFSA": {"gfsa": True},
    "even layers only": {"gfsa": "even"},
    "no identity term": {"gfsa": True, "gfsa_learn": ["w1", "wk"]},
    "exact power": {"gfsa": True, "gfsa_exact": True},
}
# The columns of the two texts and of the label, the positive label, and the tokens kept.
GLUE = {"MRPC": ((3, 4, 0), "1", 96), "RTE": ((1, 2, 3), "entailment", 128)}


def largest_change(model):
    """How far any coefficient has moved from plain attention's."""
    weights = [weight for weight in model.weights if weight.name in ("w0", "w1", "wk")]
    return max([0.0, *(float(np.abs(w.numpy() - (w.name == "w1")).max()) for w in weights)])


def fit_by_recipe(model, recipe, x, y, **compiling):
    import kerasgraph as kg

    optimizer = recipe.make_optimizer(math.ceil(len(y) / recipe.batch_size))
    model.compile(optimizer, jit_compile=kg.backend.SUPPORTS_XLA, **compiling)
    return model.fit(x, y, batch_size=recipe.batch_size, epochs=recipe.epochs, verbose=0).history


def glue_run(task, variant, seed):
    import keras

    import kerasgraph as kg

    (first, second, label), positive, length = GLUE[task]

    def read(part):
        text = (common.SHARED / f"data/glue/{task}/{part}.tsv").read_text("utf-8-sig")
        rows = [line.split("\t") for line in text.rstrip("\n").split("\n")[1:]]
        pairs = [row[first] for row in rows], [row[second] for row in rows]
        return pairs, np.array([row[label].strip() == positive for row in rows], int)

    keras.utils.set_random_seed(seed)
    model = kg.hub.TextClassifier.from_preset(
        "bert_tiny_uncased", num_classes=2, sequence_length=length, **VARIANTS[variant]
    )
    fit_by_recipe(model, model.recipe, *read("train"))
    pairs, labels = read("dev")
    right = model.predict(pairs, verbose=0).argmax(1) == labels
    return {"accuracy": 100 * float(right.mean()), "change": largest_change(model)}


def beans_run(seed, blocks=2, epochs=2):
    """The frozen blocks run once, for both variants, and their outputs are kept."""
    import keras

    import kerasgraph as kg

    def load():
        keras.utils.set_random_seed(seed)
        options = {"num_classes": 3, "load_head": False}
        model = kg.hub.ImageClassifier.from_preset("vit_base_patch16_224", **options)
        return model, model.backbone.get_layer("vit_encoder")

    model, encoder = load()
    embedding = model.backbone.get_layer("vit_patching_and_embedding")
    front = keras.Sequential([embedding, *encoder.encoder_layers[:-blocks]])
    parts = {}
    for part in ("train", "test"):
        paths = sorted((common.SHARED / "data/images/beans" / part).glob("*/*.jpg"))
        labels = np.unique([path.parent.name for path in paths], return_inverse=True)[1]
        parts[part] = front.predict(model.preprocessor(paths), 4, verbose=0), labels

    results = {}
    for variant in ("plain", "GFSA"):
        model, encoder = load()
        x = inputs = keras.Input(parts["test"][0].shape[1:])
        for layer in [*encoder.encoder_layers[-blocks:], encoder.layer_norm]:
            x = layer(x)
        back = keras.Model(inputs, model.get_layer("logits")(x[:, 0]))
        if variant == "GFSA":
            kg.apply_gfsa(back, order=model.backbone.arguments["gfsa_order"])
        recipe = dataclasses.replace(model.recipe, epochs=epochs)
        fit_by_recipe(back, recipe, *parts["train"], **model.default_loss())
        loss, accuracy = back.evaluate(*parts["test"], batch_size=16, verbose=0)
        results[variant] = [f"{100 * accuracy:.1f}", f"{loss:.4f}", f"{largest_change(back):.4f}"]
    return {"results": results}


def wikitext_run(variant, seed, length=250):
    import keras

    import kerasgraph as kg

    keras.utils.set_random_seed(seed)
    model = kg.hub.CausalLM.from_preset("distilgpt2", **VARIANTS.get(variant, {}))

    def read(part, count):
        text = (common.SHARED / f"data/text/wikitext-2/wiki.{part}.tokens").read_text("utf-8")
        ids = np.array(model.preprocessor.tokenizer(text)[: count + 1], "int32")
        x, y = ids[:-1].reshape(-1, length), ids[1:].reshape(-1, length)
        return {"token_ids": x, "padding_mask": np.ones_like(x)}, y

    if variant != "not fine-tuned":
        fit_by_recipe(model, dataclasses.replace(model.recipe, epochs=1), *read("valid", 50_000))
    loss = model.evaluate(*read("test", 30_000), batch_size=4, verbose=0)[0]
    return {"perplexity": math.exp(loss), "change": largest_change(model)}


def glue(arguments):
    jobs = [
        {"task": task, "variant": variant, "seed": seed}
        for seed in range(3)
        for variant in VARIANTS
        for task in GLUE
    ]
    records = common.run_all(glue_run, jobs, arguments)
    rows = [
        [
            variant,
            *[common.spread(r, "accuracy", 1, True) for r in common.grouped(runs, "task").values()],
            f"{max(run['change'] for run in runs):.3f}",
        ]
        for (variant,), runs in common.grouped(records, "variant").items()
    ]
    common.print_table(["Attention", *GLUE, "Largest change of a coefficient"], rows)


def beans(arguments):
    (record,) = common.run_all(beans_run, [{"seed": 0}], arguments)
    rows = [[variant, *cells] for variant, cells in record["results"].items()]
    common.print_table(["Attention", "Test accuracy, %", "Test loss", "Largest change"], rows)


def wikitext(arguments):
    jobs = [{"variant": variant, "seed": 0} for variant in ("plain", "GFSA", "not fine-tuned")]
    rows = [
        [run["variant"], f"{run['perplexity']:.2f}", f"{run['change']:.4f}"]
        for run in common.run_all(wikitext_run, jobs, arguments)
    ]
    common.print_table(["Attention", "Test perplexity", "Largest change"], rows)


if __name__ == "__main__":
    common.run_command(__doc__, glue, beans, wikitext)
