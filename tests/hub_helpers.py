"""Tiny models of each architecture, with tokenizers made here."""

import functools

import numpy as np
from helpers import randomize
from tokenizers import implementations, processors

import kerasgraph as kg

TEXTS = ["the cat sat on the mat", "a dog", "the dog sat", "cats and dogs sat on a mat", "a", "on"]
AWKWARD_TEXTS = [
    "Hello, World! It's 12345 o'clock; I'LL go.",
    "  two  spaces,\ttab\n\nand lines ",
    "Café naïve Ångström ﬁne — ``quoted'' 東京 🙂",
    "a [MASK] and a <mask>, then <|endoftext|> too",
    "x",
]
SIZES = {"num_layers": 2, "num_heads": 2, "hidden_dim": 8, "intermediate_dim": 12}


@functools.cache
def trained_tokenizer(kind):
    if kind == "wordpiece":
        engine = implementations.BertWordPieceTokenizer()
        engine.train_from_iterator(TEXTS + AWKWARD_TEXTS, min_frequency=1, show_progress=False)
        ends = [(token, engine.token_to_id(token)) for token in ("[SEP]", "[CLS]")]
        engine.post_processor = processors.BertProcessing(*ends)
        return engine
    special = ["<|endoftext|>"] if kind == "gpt2" else ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    engine = implementations.ByteLevelBPETokenizer()
    engine.train_from_iterator(TEXTS, special_tokens=special, show_progress=False)
    return engine


def _text_parts(kind, backbone, options):
    tokenizer = kg.hub.Tokenizer(trained_tokenizer(kind).to_str())
    sizes = {"vocabulary_size": tokenizer.vocabulary_size(), "max_sequence_length": 32}
    return tokenizer, randomize(backbone(**SIZES | sizes | options))


def text_classifier(**options):
    tokenizer, backbone = _text_parts("wordpiece", kg.hub.BertBackbone, options)
    return kg.hub.TextClassifier(backbone, 2, kg.hub.TextPreprocessor(tokenizer, limit=32))


def causal_lm(**options):
    tokenizer, backbone = _text_parts("gpt2", kg.hub.GPT2Backbone, options)
    return kg.hub.CausalLM(backbone, kg.hub.CausalLMPreprocessor(tokenizer, limit=32))


def image_classifier(**options):
    backbone = kg.hub.DeiTBackbone(**SIZES, image_shape=(8, 8, 3), patch_size=4, **options)
    preprocessor = kg.hub.ImagePreprocessor((8, 8, 3), resize=10, resample=3)
    return kg.hub.ImageClassifier(randomize(backbone), 2, preprocessor, class_names=["a", "b"])


def images(count=6):
    rng = np.random.default_rng(0)
    return [rng.integers(0, 256, (12 + 3 * n, 20, 3), dtype="uint8") for n in range(count)]


def their_outputs(transformers, folder, architecture, inputs):
    """What `transformers` makes of raw inputs: its tensors, and the model's outputs."""
    import torch

    model = getattr(transformers, architecture).from_pretrained(folder, dtype="float32").eval()
    if model.config.model_type in ("vit", "deit"):
        name = {"vit": "ViT", "deit": "DeiT"}[model.config.model_type]
        processor = getattr(transformers, f"{name}ImageProcessorPil").from_pretrained(folder)
        batch = processor(inputs, return_tensors="pt")
    else:
        tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        columns = inputs if isinstance(inputs, tuple) else (inputs,)
        segments = model.config.model_type in ("bert", "albert")
        batch = tokenizer(
            *columns, padding=True, return_token_type_ids=segments, return_tensors="pt"
        )
    with torch.no_grad():
        outputs = model(**batch)
    return {k: v.numpy() for k, v in {**batch, **outputs}.items() if hasattr(v, "numpy")}
