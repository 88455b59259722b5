"""Language modelling and generation."""

from typing import Any

import keras
import keras_hub
from keras import ops

from kerasgraph import presets
from kerasgraph.hub.task import HubTask, read_tokenizer
from kerasgraph.hub.text_preprocessors import CausalLMPreprocessor
from kerasgraph.layers.common import Tensor, register
from kerasgraph.layers.walk import attention_layers


@register
class CausalLM(HubTask, keras_hub.models.GPT2CausalLM):
    """GPT-2. It trains on strings, predicts `(n, tokens, vocabulary)` logits, and generates.

    `compile(sampler=...)` and `generate(prompt, max_length=...)` are keras-hub's. With or
    without GFSA, generation uses a cache. The default loss is the mean over real tokens.

    Args:
        backbone: A `GPT2Backbone`.
        preprocessor: A `CausalLMPreprocessor`, or `None` for a model that takes token ids.
        compile: Whether to compile with the defaults.

    Example:
        >>> model = CausalLM.from_preset("distilgpt2", gfsa=True)  # doctest: +SKIP
        >>> model.generate("Graph filters", max_length=20)  # doctest: +SKIP
    """

    TASK = "CausalLM"
    PREPROCESSOR_ARGUMENTS = ("sequence_length", "add_end_token")
    # Otherwise keras-hub would find two tasks for its own GPT-2 presets.
    backbone_cls = None

    def __init__(
        self, backbone: Any, preprocessor: Any = None, compile: bool = True, **kwargs: Any
    ) -> None:
        self.check_backbone(backbone)
        super().__init__(backbone, preprocessor, compile=False, **kwargs)
        self.arguments = {}
        self.sampler, self.generate_function = keras_hub.samplers.get("top_k"), None
        if compile:
            self.compile()

    @classmethod
    def make_preprocessor(cls, preset: presets.Preset, backbone: Any, **options: Any) -> Any:
        tokenizer = read_tokenizer(preset, backbone)
        if tokenizer is None:
            return None
        settings = {**preset.config.get("preprocessor", {}), "limit": backbone.max_sequence_length}
        return CausalLMPreprocessor(tokenizer, **settings | options)

    def default_loss(self) -> dict[str, Any]:
        loss = keras.losses.SparseCategoricalCrossentropy(True, reduction="mean_with_sample_weight")
        return {"loss": loss}

    def get_compile_config(self) -> dict[str, Any]:
        config = super().get_compile_config()
        return config and {**config, "sampler": keras.saving.serialize_keras_object(self.sampler)}

    def call_with_cache(
        self, token_ids: Tensor, cache: tuple[Tensor, ...], cache_update_index: Any
    ) -> tuple[Tensor, Tensor, tuple[Tensor, ...]]:
        """The logits, hidden states and new cache, for tokens from `cache_update_index` on.

        The cache is a tensor for each layer, since a filter keeps more than plain attention.
        """
        backbone = self.backbone
        x = backbone.token_embedding(token_ids)
        x = x + backbone.position_embedding(x, start_index=cache_update_index)
        updated = []
        for layer, own in zip(backbone.transformer_layers, cache, strict=True):
            x, own = layer(
                x, self_attention_cache=own, self_attention_cache_update_index=cache_update_index
            )
            updated.append(own)
        x = backbone.layer_norm(x)
        return backbone.token_embedding(x, reverse=True), x, tuple(updated)

    def empty_cache(self, batch_size: Any, length: Any) -> tuple[Tensor, ...]:
        """The cache with which `call_with_cache` starts."""
        return tuple(
            ops.zeros(
                (batch_size, getattr(x, "cache_slots", 2), length, x.num_heads, x.key_dim),
                self.compute_dtype,
            )
            for x in attention_layers(self.backbone)
        )

    def _build_cache(self, token_ids: Tensor) -> tuple[Tensor, tuple[Tensor, ...]]:
        """keras-hub's `generate_step` calls this to read the prompt."""
        return self.call_with_cache(token_ids, self.empty_cache(*ops.shape(token_ids)), 0)[1:]
