"""What the three tasks share: presets, their stored form, and compiling."""

import inspect
import warnings
from typing import Any, ClassVar

import keras
import numpy as np

from kerasgraph import backend, presets
from kerasgraph.files import PathLike, check_version
from kerasgraph.hub import stored
from kerasgraph.hub.feeding import Feeding
from kerasgraph.hub.tokenizer import DEFINITION_FILE, TOKENIZER_FILES, Tokenizer
from kerasgraph.models.graph_model import plain
from kerasgraph.runs.recipe import Recipe

_FINE_TUNING = {"optimizer": "adamw", "learning_rate": 5e-5, "epochs": 3, "patience": None}


class HubTask(Feeding):
    """A mixin for a keras-hub task on one of our backbones.

    Attributes:
        recipe: How the preset is fine-tuned. `recipe.make_optimizer(steps_per_epoch)` gives
            its optimizer, with warm-up and decay over `recipe.epochs`.
    """

    TASK: ClassVar[str]
    #: Overrides of `from_preset` that go to the preprocessor.
    PREPROCESSOR_ARGUMENTS: ClassVar[tuple[str, ...]] = ()
    #: The head's layers with weights, by name.
    HEAD: ClassVar[tuple[str, ...]] = ("pooled_dense", "logits", "distillation_logits")
    arguments: dict[str, Any]
    recipe = Recipe(**_FINE_TUNING)  # type: ignore[arg-type]

    @classmethod
    def check_backbone(cls, backbone: Any) -> None:
        names = stored.backbones_of(cls.TASK)
        if type(backbone).__name__ not in names or not hasattr(backbone, "arguments"):
            raise TypeError(
                f"`backbone` must be one of kerasgraph.hub's {', '.join(names)}. Received: "
                f"{backbone!r}. For a preset, use {cls.__name__}.from_preset(name)."
            )

    @classmethod
    def make_preprocessor(cls, preset: presets.Preset, backbone: Any, **options: Any) -> Any:
        """The preprocessor that goes with a preset, or `None` if the preset has none."""
        raise NotImplementedError

    @classmethod
    def from_preset(
        cls,
        preset: PathLike,
        load_weights: bool = True,
        load_head: bool | None = None,
        **overrides: Any,
    ) -> Any:
        """Build and compile a model from a name in `list_presets()`, a folder or `hf://...`.

        The folder or repository holds one of our presets, or a `transformers` checkpoint.

        Args:
            preset: Where the configuration and the weights are.
            load_weights: Whether to load the weights. They must all fit.
            load_head: Whether to load a stored classifier too. By default it is loaded unless
                `num_classes` differs; then the head is new, and a warning says so.
            **overrides: Arguments of the task, its preprocessor or its backbone, such as
                `num_classes`, `sequence_length`, `gfsa` or `dtype`; or `preprocessor=None`.
        """
        found = stored.open_preset(preset, stored.backbones_of(cls.TASK), cls.__name__)
        found = found.resolved() if load_weights else found
        load_weights = load_weights and found.has_weights
        mine = [*inspect.signature(cls.__init__).parameters, "name"]
        own = {name: overrides.pop(name) for name in mine if name in overrides}
        options = {n: overrides.pop(n) for n in cls.PREPROCESSOR_ARGUMENTS if n in overrides}
        head = found.config.get("task", {}).get("config", {})
        outputs = [name for name in ("num_classes", "distilled") if name in own]
        fits = bool(head) and all(own[name] == head.get(name) for name in outputs)
        if load_head and not (fits and load_weights):
            raise ValueError(f"{preset} has no head for a {cls.__name__} with these outputs.")
        keep = fits and load_head is not False
        if head:
            own = {**(head if keep else {"num_classes": head["num_classes"]}), **own}
        if "num_classes" in mine and "num_classes" not in own:
            raise ValueError(f"{preset} has no classifier. Pass `num_classes` for a new one.")

        backbone = stored.make_backbone(found, overrides)
        if "preprocessor" not in own:
            own["preprocessor"] = cls.make_preprocessor(found, backbone, **options)
        compile_it = own.pop("compile", True)
        model = cls(backbone, **own, compile=False)
        if load_weights:
            tensors = found.read_weights()
            stored.load_backbone(backbone, tensors, found)
            if keep or not head:
                rest = {k: v for k, v in tensors.items() if not k.startswith("backbone/")}
                presets.assign_weights(model.head_weights() if keep else {}, rest, found.source)
            elif load_head is None:
                warnings.warn(
                    f"The head stored in {preset} is for other outputs, so this model has a new, "
                    "untrained head. Pass load_head=False if that is what you want.",
                    stacklevel=2,
                )
        model.recipe = Recipe(**found.config.get("recipe", _FINE_TUNING))
        if compile_it:
            model.compile()
        return model

    def save_to_preset(self, preset_dir: PathLike) -> None:
        """Write the model with its preprocessing to a new folder, for `from_preset`."""
        config: dict[str, Any] = {"recipe": vars(self.recipe), "preprocessor": None}
        texts = {}
        if self.arguments:
            config["task"] = {"class": self.TASK, "config": plain(self.arguments)}
        if self.preprocessor is not None:
            config["preprocessor"] = self.preprocessor.settings()
            if self.preprocessor.tokenizer is not None:
                texts[DEFINITION_FILE] = self.preprocessor.tokenizer.definition
        stored.write(preset_dir, self.backbone, config, self.head_weights(), texts)

    def head_weights(self) -> dict[str, keras.Variable]:
        layers = [layer for layer in self.layers if layer.name in self.HEAD]
        return {f"{layer.name}/{w.name}": w for layer in layers for w in layer.weights}

    def default_loss(self) -> dict[str, Any]:
        """What `"auto"` stands for in `compile`: the `loss`, and perhaps metrics."""
        return {}

    def compile(self, optimizer: Any = "auto", loss: Any = "auto", **kwargs: Any) -> None:
        """As in keras-hub. The default optimizer is AdamW at the recipe's rate, under XLA."""
        if optimizer == "auto":
            recipe = self.recipe
            optimizer = keras.optimizers.AdamW(recipe.learning_rate, recipe.weight_decay)
        settings = {"loss": loss, **kwargs}
        for name, default in self.default_loss().items():
            if settings.get(name, "auto") == "auto":
                settings[name] = default
        settings.setdefault("jit_compile", backend.SUPPORTS_XLA and not kwargs.get("run_eagerly"))
        super().compile(optimizer=optimizer, **settings)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras restores no optimizer for a class that has a `compile` of its own.
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.optimizer is not None:
            self.optimizer.build(self.trainable_variables)

    def get_config(self) -> dict[str, Any]:
        parts = {"backbone": self.backbone, "preprocessor": self.preprocessor}
        return {
            "format_version": stored.MODEL_VERSION,
            **{name: keras.saving.serialize_keras_object(part) for name, part in parts.items()},
            **plain(self.arguments),
            "name": self.name,
            "recipe": vars(self.recipe),
            "frozen": [x.name for x in self.layers if x.name in self.HEAD and not x.trainable],
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        config = dict(config)
        check_version(config.pop("format_version", 1), stored.MODEL_VERSION, f"This {cls.__name__}")
        recipe, frozen = Recipe(**config.pop("recipe")), config.pop("frozen")
        for name in ("backbone", "preprocessor"):
            config[name] = keras.saving.deserialize_keras_object(config[name])
        model = cls(**config, compile=False)
        model.recipe = recipe
        for name in frozen:
            model.get_layer(name).trainable = False
        return model


class Classifying(HubTask):
    """The output layer, the default loss and the labels of the two classifiers."""

    @staticmethod
    def check_classes(num_classes: int, class_names: Any) -> None:
        if not isinstance(num_classes, int | np.integer) or num_classes < 1:
            raise ValueError(
                f"`num_classes` must be a positive integer. Received: {num_classes!r}."
            )
        if class_names is not None and len(class_names) != num_classes:
            raise ValueError(f"There are {len(class_names)} names for {num_classes} classes.")

    @staticmethod
    def head_layer(units: int, backbone: Any, name: str, activation: Any = None) -> keras.Layer:
        initializer = keras.initializers.TruncatedNormal(stddev=0.02)
        dtype = backbone.dtype_policy.variable_dtype
        return keras.layers.Dense(
            units, activation, kernel_initializer=initializer, dtype=dtype, name=name
        )

    @property
    def num_classes(self) -> int:
        return int(self.arguments["num_classes"])

    @property
    def class_names(self) -> list[str] | None:
        names: list[str] | None = plain(self.arguments["class_names"])
        return names

    def default_loss(self) -> dict[str, Any]:
        activation = self.arguments["activation"]
        if activation == "sigmoid":
            return {"loss": "binary_crossentropy", "metrics": ["binary_accuracy"]}
        if self.num_classes == 1:
            return {"loss": "mse", "metrics": ["mae"]}
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=activation != "softmax")
        return {"loss": loss, "metrics": [keras.metrics.SparseCategoricalAccuracy()]}

    def check_labels(self, y: np.ndarray) -> None:
        if y.dtype.kind not in "biuf":
            raise ValueError(f"Labels must be numbers, not {y.ravel()[:1].tolist()}.")
        if isinstance(self.loss, keras.losses.SparseCategoricalCrossentropy):
            allowed = [*range(self.num_classes), getattr(self.loss, "ignore_class", 0) or 0]
            for row, *_ in np.argwhere(~np.isin(y, allowed))[:1]:
                raise ValueError(
                    f"The label in row {row} is {y[row]}, but this model's classes are 0 to "
                    f"{self.num_classes - 1}."
                )


def read_tokenizer(preset: presets.Preset, backbone: Any) -> Tokenizer | None:
    """A preset's tokenizer, checked against the backbone."""
    if preset.config.get("preprocessor", {}) is None:
        return None
    preset = preset.resolved()
    tokenizer = Tokenizer.from_folder(preset.fetch(*TOKENIZER_FILES), type(backbone).__name__)
    if tokenizer is None and "preprocessor" in preset.config:
        raise FileNotFoundError(f"{preset.source} has lost its {DEFINITION_FILE}.")
    if tokenizer is None:
        warnings.warn(
            f"{preset.source} has no {DEFINITION_FILE} and no vocabulary, so this model takes "
            "token ids, not text. Pass preprocessor=None if that is what you want.",
            stacklevel=4,
        )
    elif tokenizer.vocabulary_size() > backbone.vocabulary_size:
        raise ValueError(
            f"The tokenizer of {preset.source} has {tokenizer.vocabulary_size()} tokens, but the "
            f"model embeds only {backbone.vocabulary_size}."
        )
    return tokenizer
