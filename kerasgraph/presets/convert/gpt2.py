"""GPT-2."""

from typing import Any, ClassVar

import numpy as np

from kerasgraph.presets.convert.base import Converter, Transfer


class GPT2(Converter):
    """Its projections are stored as inputs by outputs, with query, key and value side by side."""

    MODEL_TYPE, PREFIX = "gpt2", "transformer."
    DEFAULTS: ClassVar[dict[str, Any]] = {
        "vocab_size": 50257,
        "n_embd": 768,
        "n_layer": 12,
        "n_head": 12,
        "n_inner": None,
        "n_positions": 1024,
        "activation_function": "gelu_new",
        "resid_pdrop": 0.1,
        "attn_pdrop": 0.1,
        "layer_norm_epsilon": 1e-5,
    }
    FIXED: ClassVar[dict[str, Any]] = {
        "scale_attn_weights": True,
        "scale_attn_by_inverse_layer_idx": False,
        "add_cross_attention": False,
        "tie_word_embeddings": True,
    }
    UNUSED = r"h\.\d+\.attn\.(masked_)?bias"  # the causal mask

    @property
    def inner(self) -> int:
        return int(self["n_inner"] or 4 * self["n_embd"])

    def preset(self) -> dict[str, Any]:
        config = {
            "vocabulary_size": self["vocab_size"],
            "num_layers": self["n_layer"],
            "num_heads": self["n_head"],
            "hidden_dim": self["n_embd"],
            "intermediate_dim": self.inner,
            "max_sequence_length": self["n_positions"],
            "activation": self.activation("activation_function"),
            "dropout": self["resid_pdrop"],
            "attention_dropout": self["attn_pdrop"],
            "layer_norm_epsilon": self["layer_norm_epsilon"],
        }
        return {"backbone": {"class": "GPT2Backbone", "config": config}}

    def move(self, transfer: Transfer) -> None:
        dim, heads, ours = self["n_embd"], self["n_head"], transfer.ours
        tokens = transfer.take("wte.weight", self["vocab_size"], dim)
        if np.array_equal(transfer.left.get("lm_head.weight", ()), tokens):
            del transfer.left["lm_head.weight"]
        ours["backbone/token_embedding/embeddings"] = tokens
        positions = transfer.take("wpe.weight", self["n_positions"], dim)
        ours["backbone/position_embedding/embeddings"] = positions
        transfer.norm("backbone/layer_norm", "ln_f", dim)

        def linear(theirs: str, inputs: int, outputs: int) -> tuple[np.ndarray, np.ndarray]:
            weight = transfer.take(f"{theirs}.weight", inputs, outputs)
            return weight, transfer.take(f"{theirs}.bias", outputs)

        for n in range(self["n_layer"]):
            block = f"backbone/transformer_layer_{n}"
            transfer.norm(f"{block}/self_attention_layer_norm", f"h.{n}.ln_1", dim)
            transfer.norm(f"{block}/feedforward_layer_norm", f"h.{n}.ln_2", dim)
            fused, fused_bias = linear(f"h.{n}.attn.c_attn", dim, 3 * dim)
            output, output_bias = linear(f"h.{n}.attn.c_proj", dim, dim)
            parts = {
                f"self_attention/{name}": (
                    fused.reshape(dim, 3, heads, -1)[:, index],
                    fused_bias.reshape(3, heads, -1)[index],
                )
                for index, name in enumerate(("query", "key", "value"))
            }
            parts["self_attention/attention_output"] = output.reshape(heads, -1, dim), output_bias
            parts["feedforward_intermediate_dense"] = linear(f"h.{n}.mlp.c_fc", dim, self.inner)
            parts["feedforward_output_dense"] = linear(f"h.{n}.mlp.c_proj", self.inner, dim)
            for name, (kernel, bias) in parts.items():
                ours[f"{block}/{name}/kernel"], ours[f"{block}/{name}/bias"] = kernel, bias
