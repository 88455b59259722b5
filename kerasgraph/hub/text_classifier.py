"""Classifying texts and pairs of texts."""

from collections.abc import Sequence
from typing import Any

import keras
import keras_hub

from kerasgraph import presets
from kerasgraph.hub.task import Classifying, read_tokenizer
from kerasgraph.hub.text_preprocessors import TextPreprocessor
from kerasgraph.layers.common import register
from kerasgraph.models.graph_model import plain


@register
class TextClassifier(Classifying, keras_hub.models.TextClassifier):
    """BERT, RoBERTa or ALBERT with a head on the first token. Predicts `(n, num_classes)` logits.

    It takes a list of strings, pairs as `(firsts, seconds)`, or a dataset of such batches.

    Args:
        backbone: A `BertBackbone`, `RobertaBackbone` or `AlbertBackbone`.
        num_classes: The number of outputs. With 1, the default loss is the squared error.
        preprocessor: A `TextPreprocessor`, or `None` for a model that takes token ids.
        activation: Of the output, such as `"softmax"` for probabilities.
        class_names: A name for each class.
        compile: Whether to compile with the defaults.

    Example:
        >>> model = TextClassifier.from_preset(
        ...     "bert_tiny_uncased", num_classes=2, gfsa=True
        ... )  # doctest: +SKIP
        >>> model.fit(["a fine film", "a dull film"], [1, 0])  # doctest: +SKIP
    """

    TASK = "TextClassifier"
    PREPROCESSOR_ARGUMENTS = ("sequence_length",)

    def __init__(
        self,
        backbone: Any,
        num_classes: int,
        preprocessor: Any = None,
        activation: str | None = None,
        class_names: Sequence[str] | None = None,
        compile: bool = True,
        **kwargs: Any,
    ) -> None:
        self.check_backbone(backbone)
        self.check_classes(num_classes, class_names)
        self.backbone, self.preprocessor = backbone, preprocessor

        def drop(x: Any, name: str) -> Any:
            rate = backbone.arguments["dropout"]
            return keras.layers.Dropout(rate, dtype=backbone.dtype_policy, name=name)(x)

        x = backbone(backbone.input)
        if isinstance(x, dict):
            x = x["pooled_output"]
        else:  # RoBERTa's pooler is part of its head
            pooler = self.head_layer(backbone.hidden_dim, backbone, "pooled_dense", "tanh")
            x = pooler(drop(x[:, 0], "pooled_dropout"))
        output = self.head_layer(num_classes, backbone, "logits", activation)
        outputs = output(drop(x, "output_dropout"))
        super().__init__(inputs=backbone.input, outputs=outputs, compile=False, **kwargs)
        self.arguments = plain(
            {"num_classes": num_classes, "activation": activation, "class_names": class_names}
        )
        if compile:
            self.compile()

    @classmethod
    def make_preprocessor(cls, preset: presets.Preset, backbone: Any, **options: Any) -> Any:
        tokenizer = read_tokenizer(preset, backbone)
        if tokenizer is None:
            return None
        fit = {"limit": backbone.max_sequence_length, "segments": "segment_ids" in backbone.input}
        return TextPreprocessor(tokenizer, **preset.config.get("preprocessor", {}) | fit | options)
