"""keras-hub's backbones, with GFSA and with the settings that keras-hub fixes."""

import functools
import inspect
from collections.abc import Sequence
from typing import Any, ClassVar

import keras
import keras_hub

from kerasgraph.backend import private
from kerasgraph.files import PathLike, check_version
from kerasgraph.gfsa.swap import swap
from kerasgraph.hub import stored
from kerasgraph.layers.common import Mixin, check_choice, register
from kerasgraph.layers.gfsa_options import LayerChoice, check_sharing, choose_layers
from kerasgraph.layers.graph_filter_attention import COEFFICIENTS, filter_options
from kerasgraph.layers.walk import attention_layers, frozen_layers, set_frozen_layers
from kerasgraph.models.graph_model import plain

_ACTIVATIONS = {
    "gelu": keras.activations.gelu,
    "gelu_tanh": functools.partial(keras.activations.gelu, approximate=True),
    "relu": keras.activations.relu,
    "silu": keras.activations.silu,
}


class HubBackbone(Mixin):
    """What our backbones add to keras-hub's, whose inputs and outputs they have.

    Args:
        num_layers: As in keras-hub, like `num_heads`, `hidden_dim`, `intermediate_dim`,
            and the `**sizes` of each architecture, such as `vocabulary_size`.
        activation: Of the feed-forward networks: `"gelu"`, `"gelu_tanh"`, `"relu"` or `"silu"`.
        dropout: On the embeddings and on each branch's output.
        attention_dropout: On the attention weights; by default `dropout`.
        layer_norm_epsilon: For every normalisation.
        gfsa: The layers that use `GraphFilterAttention`: `False`, `True`, `"even"` or a list
            of indices. `gfsa_order`, `gfsa_exact` and `gfsa_learn` are that layer's arguments.
    """

    #: The name of the layer that applies `activation`, in keras-hub's blocks.
    WIDENING: ClassVar[str] = "feedforward_intermediate_dense"
    #: keras-hub's names for our arguments, where they differ.
    RENAMED: ClassVar[dict[str, str]] = {}
    SIZES: ClassVar[tuple[str, ...]] = ("vocabulary_size", "max_sequence_length")

    def __init__(
        self,
        *,
        num_layers: int,
        num_heads: int,
        hidden_dim: int,
        intermediate_dim: int,
        activation: str = "gelu",
        dropout: float = 0.0,
        attention_dropout: float | None = None,
        layer_norm_epsilon: float = 1e-12,
        gfsa: LayerChoice = False,
        gfsa_order: int = 3,
        gfsa_exact: bool = False,
        gfsa_learn: Sequence[str] = COEFFICIENTS,
        dtype: Any = None,
        name: str | None = None,
        **sizes: Any,
    ) -> None:
        scope = dict(locals())
        arguments = {key: scope[key] for key in _SHARED_ARGUMENTS} | sizes
        for unknown in sizes.keys() - set(self.SIZES):
            raise TypeError(
                f"{type(self).__name__} has no argument {unknown!r}. It takes: "
                f"{', '.join(sorted([*_SHARED_ARGUMENTS, *self.SIZES, 'dtype']))}."
            )
        if hidden_dim % num_heads:
            raise ValueError(f"hidden_dim={hidden_dim} must be a multiple of {num_heads} heads.")
        check_choice("activation", activation, tuple(_ACTIVATIONS))
        options = filter_options(gfsa_order, gfsa_exact, gfsa_learn)
        attention_dropout = dropout if attention_dropout is None else attention_dropout

        stock = {key: arguments[key] for key in (*_SHARED_ARGUMENTS[:4], *sizes)}
        stock |= self.stock_dropout(dropout, attention_dropout)
        stock = {self.RENAMED.get(key, key): value for key, value in stock.items()}
        super().__init__(**stock, dtype=dtype or keras.config.dtype_policy(), name=name)

        for layer in private.all_layers(self):
            if isinstance(layer, keras.layers.LayerNormalization):
                layer.epsilon = layer_norm_epsilon
            elif isinstance(layer, keras.layers.Dropout):
                layer.rate = dropout
            elif layer.name == self.WIDENING:
                layer.activation = _ACTIVATIONS[activation]
        layers = attention_layers(self)
        for layer in layers:
            private.set_attention_dropout(layer, attention_dropout)
        check_sharing(gfsa, len(layers), num_layers)
        for index in choose_layers(gfsa, len(layers)):
            swap(layers[index], options)
        self.arguments = plain(arguments)

    def stock_dropout(self, dropout: float, attention_dropout: float) -> dict[str, Any]:
        """A dropout layer that is built with rate 0 can never be given another."""
        return {"dropout": max(dropout, attention_dropout)}

    def get_config(self) -> dict[str, Any]:
        return {
            "format_version": stored.MODEL_VERSION,
            **plain(self.arguments),
            "name": self.name,
            "trainable": self.trainable,
            "dtype": self.dtype_policy.name,
            "frozen": frozen_layers(self),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Any:
        config = dict(config)
        check_version(config.pop("format_version", 1), stored.MODEL_VERSION, f"This {cls.__name__}")
        trainable, frozen = config.pop("trainable", True), config.pop("frozen", ())
        backbone = cls(**config)
        backbone.trainable = trainable
        set_frozen_layers(backbone, frozen)
        return backbone

    @classmethod
    def from_preset(cls, preset: PathLike, load_weights: bool = True, **overrides: Any) -> Any:
        """The backbone of a preset, a folder or `hf://...`, with `overrides` as arguments."""
        found = stored.open_preset(preset, [cls.__name__], cls.__name__)
        found = found.resolved() if load_weights else found
        backbone = stored.make_backbone(found, overrides)
        if load_weights and found.has_weights:
            stored.load_backbone(backbone, found.read_weights(), found)
        return backbone

    def save_to_preset(self, preset_dir: PathLike) -> None:
        """Write the configuration and the weights to a new folder, for `from_preset`."""
        stored.write(preset_dir, self)


_SHARED_ARGUMENTS = tuple(inspect.signature(HubBackbone.__init__).parameters)[1:-3]


@register
class BertBackbone(HubBackbone, keras_hub.models.BertBackbone):
    """BERT (Devlin et al., 1810.04805). It takes the arguments of `HubBackbone`.

    Maps `token_ids`, `segment_ids` and `padding_mask`, each `(batch, tokens)`, to
    `sequence_output`, `(batch, tokens, width)`, and `pooled_output`, `(batch, width)`.

    Example:
        >>> sizes = {"num_layers": 1, "num_heads": 2, "hidden_dim": 8, "intermediate_dim": 8}
        >>> model = BertBackbone(**sizes, vocabulary_size=50)
        >>> model.output["sequence_output"].shape
        (None, None, 8)
    """

    SIZES = (*HubBackbone.SIZES, "num_segments")


@register
class RobertaBackbone(HubBackbone, keras_hub.models.RobertaBackbone):
    """RoBERTa (Liu et al., 1907.11692). It takes the arguments of `HubBackbone`.

    Maps `token_ids` and `padding_mask`, each `(batch, tokens)`, to `(batch, tokens, width)`.

    Example:
        >>> sizes = {"num_layers": 1, "num_heads": 2, "hidden_dim": 8, "intermediate_dim": 8}
        >>> model = RobertaBackbone(**sizes, vocabulary_size=50)
        >>> model.output.shape
        (None, None, 8)
    """


@register
class AlbertBackbone(HubBackbone, keras_hub.models.AlbertBackbone):
    """ALBERT (Lan et al., 1909.11942). Layers that share weights share one filter too.

    Its inputs and outputs are `BertBackbone`'s.

    Example:
        >>> sizes = {"num_layers": 1, "num_heads": 2, "hidden_dim": 8, "intermediate_dim": 8}
        >>> model = AlbertBackbone(**sizes, vocabulary_size=50, embedding_dim=4)
        >>> model.output["sequence_output"].shape
        (None, None, 8)
    """

    SIZES = (*BertBackbone.SIZES, "embedding_dim", "num_groups", "num_inner_repetitions")


@register
class GPT2Backbone(HubBackbone, keras_hub.models.GPT2Backbone):
    """GPT-2 (Radford et al. 2019). It takes the arguments of `HubBackbone`.

    Its inputs and output are `RobertaBackbone`'s.

    Example:
        >>> sizes = {"num_layers": 1, "num_heads": 2, "hidden_dim": 8, "intermediate_dim": 8}
        >>> model = GPT2Backbone(**sizes, vocabulary_size=50)
        >>> model.output.shape
        (None, None, 8)
    """


class _ImageBackbone(HubBackbone):
    SIZES = ("image_shape", "patch_size")

    def stock_dropout(self, dropout: float, attention_dropout: float) -> dict[str, Any]:
        rates = {"dropout_rate": dropout, "attention_dropout": attention_dropout}
        return {**rates, "data_format": "channels_last"}


@register
class ViTBackbone(_ImageBackbone, keras_hub.models.ViTBackbone):
    """ViT (Dosovitskiy et al., 2010.11929), and DeiT without distillation.

    Maps `(batch, rows, columns, channels)` to `(batch, 1 + patches, width)`.

    Example:
        >>> sizes = {"num_layers": 1, "num_heads": 2, "hidden_dim": 8, "intermediate_dim": 8}
        >>> ViTBackbone(**sizes, image_shape=(8, 8, 3), patch_size=4).output.shape
        (None, 5, 8)
    """

    WIDENING = "dense_1"
    RENAMED: ClassVar[dict[str, str]] = {"intermediate_dim": "mlp_dim"}


@register
class DeiTBackbone(_ImageBackbone, keras_hub.models.DeiTBackbone):
    """DeiT with a distillation token (Touvron et al., 2012.12877).

    Maps `(batch, rows, columns, channels)` to `(batch, 2 + patches, width)`.

    Example:
        >>> sizes = {"num_layers": 1, "num_heads": 2, "hidden_dim": 8, "intermediate_dim": 8}
        >>> DeiTBackbone(**sizes, image_shape=(8, 8, 3), patch_size=4).output.shape
        (None, 6, 8)
    """

    WIDENING = "dense"
