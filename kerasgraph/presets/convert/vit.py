"""ViT, whose layout the plain DeiTs have too, and the distilled DeiTs."""

from typing import Any, ClassVar

import numpy as np

from kerasgraph.presets.convert.base import Converter, Transfer


class ViT(Converter):
    MODEL_TYPE, PREFIX, BACKBONE = "vit", "vit.", "ViTBackbone"
    DEFAULTS: ClassVar[dict[str, Any]] = {
        "hidden_size": 768,
        "num_hidden_layers": 12,
        "num_attention_heads": 12,
        "intermediate_size": 3072,
        "num_channels": 3,
        "image_size": (224, 224),
        "patch_size": (16, 16),
        "hidden_act": "gelu",
        "hidden_dropout_prob": 0.0,
        "attention_probs_dropout_prob": 0.0,
        "layer_norm_eps": 1e-12,
    }
    FIXED: ClassVar[dict[str, Any]] = {"qkv_bias": True}
    UNUSED = r"pooler\.dense\.(weight|bias)|embeddings\.mask_token|decoder\.0\.(weight|bias)"
    # keras-hub's names
    TOKENS: ClassVar[dict[str, str]] = {"class_token": "cls_token"}
    MLP = ("mlp/dense_1", "mlp/dense_2")

    def pair(self, name: str) -> list[int]:
        return [int(size) for size in np.broadcast_to(self[name], 2)]

    def heads(self) -> dict[str, str]:
        """The classifiers, by our names."""
        has_one = self.architecture.endswith("ForImageClassification")
        return {"logits": "classifier"} if has_one else {}

    def preset(self) -> dict[str, Any]:
        backbone = {
            "image_shape": [*self.pair("image_size"), self["num_channels"]],
            "patch_size": self.pair("patch_size"),
            "num_layers": self["num_hidden_layers"],
            "num_heads": self["num_attention_heads"],
            "hidden_dim": self["hidden_size"],
            "intermediate_dim": self["intermediate_size"],
            "activation": self.activation("hidden_act"),
            "dropout": self["hidden_dropout_prob"],
            "attention_dropout": self["attention_probs_dropout_prob"],
            "layer_norm_epsilon": self["layer_norm_eps"],
        }
        config: dict[str, Any] = {"backbone": {"class": self.BACKBONE, "config": backbone}}
        if self.heads():
            task = {**self.classes(), "distilled": len(self.heads()) == 2}
            config["task"] = {"class": "ImageClassifier", "config": task}
        return config

    def move(self, transfer: Transfer) -> None:
        dim, inner = self["hidden_size"], self["intermediate_size"]
        self.move_embeddings(transfer, f"backbone/{self.MODEL_TYPE}_patching_and_embedding")
        encoder = f"backbone/{self.MODEL_TYPE}_encoder"
        names = ["attention.query", "attention.key", "attention.value", "output.dense"]
        for n in range(self["num_hidden_layers"]):
            ours, theirs = f"{encoder}/transformer_block_{n + 1}", f"encoder.layer.{n}"
            attention = [f"{theirs}.attention.{name}" for name in names]
            transfer.attention(f"{ours}/mha", attention, dim, self["num_attention_heads"])
            transfer.norm(f"{ours}/ln_1", f"{theirs}.layernorm_before", dim)
            transfer.norm(f"{ours}/ln_2", f"{theirs}.layernorm_after", dim)
            transfer.dense(f"{ours}/{self.MLP[0]}", f"{theirs}.intermediate.dense", dim, inner)
            transfer.dense(f"{ours}/{self.MLP[1]}", f"{theirs}.output.dense", inner, dim)
        transfer.norm(f"{encoder}/ln", "layernorm", dim)
        for ours, theirs in self.heads().items():
            transfer.dense(ours, theirs, dim, self.classes()["num_classes"])

    def move_embeddings(self, transfer: Transfer, layer: str) -> None:
        dim, patch, ours = self["hidden_size"], self.pair("patch_size"), transfer.ours
        for name, theirs in self.TOKENS.items():
            ours[f"{layer}/{name}"] = transfer.take(f"embeddings.{theirs}", 1, 1, dim)
        projection = "embeddings.patch_embeddings.projection"
        kernel = transfer.take(f"{projection}.weight", dim, self["num_channels"], *patch)
        ours[f"{layer}/patch_embedding/kernel"] = kernel.transpose(2, 3, 1, 0)
        ours[f"{layer}/patch_embedding/bias"] = transfer.take(f"{projection}.bias", dim)
        count = int(np.prod(np.floor_divide(self.pair("image_size"), patch))) + len(self.TOKENS)
        self.place_positions(
            ours, layer, transfer.take("embeddings.position_embeddings", 1, count, dim)
        )

    def place_positions(self, ours: dict[str, np.ndarray], layer: str, table: np.ndarray) -> None:
        ours[f"{layer}/position_embedding/embeddings"] = table[0]


class DeiT(ViT):
    """It has a second token, and with a teacher a second classifier, on that token."""

    MODEL_TYPE, PREFIX, BACKBONE = "deit", "deit.", "DeiTBackbone"
    TOKENS: ClassVar[dict[str, str]] = {**ViT.TOKENS, "distillation_token": "distillation_token"}
    MLP = ("mlp/dense", "output_layer/output")

    def heads(self) -> dict[str, str]:
        if self.architecture.endswith("WithTeacher"):
            return {"logits": "cls_classifier", "distillation_logits": "distillation_classifier"}
        return super().heads()

    def place_positions(self, ours: dict[str, np.ndarray], layer: str, table: np.ndarray) -> None:
        ours[f"{layer}/position_embedding"] = table
