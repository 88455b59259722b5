"""Classifying images."""

import warnings
from collections.abc import Sequence
from typing import Any

import keras
import keras_hub

from kerasgraph import presets
from kerasgraph.files import read_json
from kerasgraph.hub.backbones import DeiTBackbone
from kerasgraph.hub.image_preprocessor import SETTINGS_FILE, ImagePreprocessor
from kerasgraph.hub.task import Classifying
from kerasgraph.layers.common import register
from kerasgraph.models.graph_model import plain


@register
class ImageClassifier(Classifying, keras_hub.models.ImageClassifier):
    """ViT or DeiT with a head on the class token. Predicts `(n, num_classes)` logits.

    It takes paths, Pillow images or arrays from 0 to 255, of any sizes, or a dataset of batches.

    Args:
        backbone: A `ViTBackbone` or a `DeiTBackbone`.
        num_classes: As for `TextClassifier`, like `activation`, `class_names` and `compile`.
        preprocessor: An `ImagePreprocessor`, or `None` for a model that takes its output.
        distilled: Average with a second head, on the distillation token. By default,
            wherever the backbone has that token.

    Example:
        >>> model = ImageClassifier.from_preset("vit_base_patch16_224")  # doctest: +SKIP
        >>> model.class_names[model.predict(["cat.png"]).argmax()]  # doctest: +SKIP
        'Egyptian cat'
    """

    TASK = "ImageClassifier"

    def __init__(
        self,
        backbone: Any,
        num_classes: int,
        preprocessor: Any = None,
        activation: str | None = None,
        class_names: Sequence[str] | None = None,
        distilled: bool | None = None,
        compile: bool = True,
        **kwargs: Any,
    ) -> None:
        self.check_backbone(backbone)
        self.check_classes(num_classes, class_names)
        has_token = isinstance(backbone, DeiTBackbone)
        if distilled and not has_token:
            raise ValueError("`distilled=True` needs a backbone with a distillation token.")
        distilled = has_token if distilled is None else distilled
        self.backbone, self.preprocessor = backbone, preprocessor

        tokens = backbone(backbone.input)
        x = self.head_layer(num_classes, backbone, "logits")(tokens[:, 0])
        if distilled:
            x = (
                x + self.head_layer(num_classes, backbone, "distillation_logits")(tokens[:, 1])
            ) / 2
        x = keras.layers.Activation(activation, dtype=x.dtype, name="activation")(x)
        # keras-hub's own constructor builds a head that pools a feature map.
        keras_hub.models.Task.__init__(
            self, inputs=backbone.input, outputs=x, compile=False, **kwargs
        )
        arguments = {"activation": activation, "class_names": class_names, "distilled": distilled}
        self.arguments = plain({"num_classes": num_classes, **arguments})
        if compile:
            self.compile()

    @classmethod
    def make_preprocessor(cls, preset: presets.Preset, backbone: Any, **options: Any) -> Any:
        if "preprocessor" in preset.config:
            settings = preset.config["preprocessor"]
            return None if settings is None else ImagePreprocessor(**settings)
        path = preset.fetch(SETTINGS_FILE) / SETTINGS_FILE
        if preset.checkpoint is not None and not path.is_file():
            warnings.warn(
                f"{preset.source} has no {SETTINGS_FILE}, so images get the default preprocessing "
                "of its architecture, with mean and deviation 0.5.",
                stacklevel=3,
            )
        config, shape = read_json(path) if path.is_file() else {}, plain(backbone.image_shape)
        return ImagePreprocessor.from_transformers(
            config, shape, isinstance(backbone, DeiTBackbone)
        )
