"""Pretrained text and image models on keras-hub, with GFSA by one argument. See docs/hub.md."""

from kerasgraph.hub.backbones import (
    AlbertBackbone,
    BertBackbone,
    DeiTBackbone,
    GPT2Backbone,
    RobertaBackbone,
    ViTBackbone,
)
from kerasgraph.hub.causal_lm import CausalLM
from kerasgraph.hub.image_classifier import ImageClassifier
from kerasgraph.hub.image_preprocessor import ImagePreprocessor
from kerasgraph.hub.text_classifier import TextClassifier
from kerasgraph.hub.text_preprocessors import CausalLMPreprocessor, TextPreprocessor
from kerasgraph.hub.tokenizer import Tokenizer

__all__ = [
    "AlbertBackbone",
    "BertBackbone",
    "CausalLM",
    "CausalLMPreprocessor",
    "DeiTBackbone",
    "GPT2Backbone",
    "ImageClassifier",
    "ImagePreprocessor",
    "RobertaBackbone",
    "TextClassifier",
    "TextPreprocessor",
    "Tokenizer",
    "ViTBackbone",
]
