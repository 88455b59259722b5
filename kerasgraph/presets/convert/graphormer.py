"""Graphormer, as `transformers` stored it up to version 4."""

from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from kerasgraph.data.featurizer import ATOM_VOCAB_SIZES, BOND_VOCAB_SIZES, MoleculeFeaturizer
from kerasgraph.data.structure import UNREACHABLE
from kerasgraph.presets.convert.base import Converter, Transfer

_COLUMN_STRIDE = 512  # each feature column has this many rows of its table
_BOND_OFFSET = 3


class Graphormer(Converter):
    """We keep only the rows of its tables that OGB's features can reach.

    `atom_offset` is the row of the first atom category: 2 in Microsoft's training code,
    and 3 in the collator of `transformers`.
    """

    MODEL_TYPE, PREFIX = "graphormer", "encoder."
    DEFAULTS: ClassVar[dict[str, Any]] = {
        "num_classes": 1,
        "num_atoms": 4608,
        "num_edges": 1536,
        "num_in_degree": 512,
        "num_out_degree": 512,
        "num_spatial": 512,
        "num_edge_dis": 128,
        "multi_hop_max_dist": 5,
        "num_hidden_layers": 12,
        "embedding_dim": 768,
        "ffn_embedding_dim": 768,
        "num_attention_heads": 32,
        "activation_fn": "gelu",
        "dropout": 0.1,
        "attention_dropout": 0.1,
        "activation_dropout": 0.1,
        "encoder_normalize_before": False,
        "bias": True,
    }
    FIXED: ClassVar[dict[str, Any]] = {
        "edge_type": "multi_hop",
        "pre_layernorm": False,
        "embed_scale": 1.0,
    }
    OPTIONS: ClassVar[dict[str, Any]] = {"atom_offset": 2}

    @property
    def has_head(self) -> bool:
        return self.architecture != "GraphormerModel"

    @property
    def max_degree(self) -> int:
        return int(min(self["num_in_degree"], self["num_out_degree"])) - 2

    @property
    def max_distance(self) -> int:
        return min(int(self["num_spatial"]) - 2, UNREACHABLE - 1)

    def preset(self) -> dict[str, Any]:
        if self["multi_hop_max_dist"] > self["num_edge_dis"]:
            self.refuse("multi_hop_max_dist", "that is more than num_edge_dis")
        if self.activation("activation_fn") == "gelu_tanh":
            self.refuse("activation_fn", "Graphormer has only the exact GELU here")
        backbone = {
            "num_layers": self["num_hidden_layers"],
            "num_heads": self["num_attention_heads"],
            "hidden_dim": self["embedding_dim"],
            "intermediate_dim": self["ffn_embedding_dim"],
            "activation": self.activation("activation_fn"),
            **{name: self[name] for name in ("dropout", "attention_dropout", "activation_dropout")},
            "embedding_norm": self["encoder_normalize_before"],
            "max_degree": self.max_degree,
            "max_distance": self.max_distance,
            "max_hops": self["multi_hop_max_dist"],
            "pooling": "token",
            "featurizer": MoleculeFeaturizer(canonical=False).get_config(),
        }
        head = {
            "head_dims": [self["embedding_dim"]],
            "head_activation": backbone["activation"],
            "head_norm": True,
        }
        config = {"backbone": {"class": "GraphormerBackbone", "config": backbone}, "head": head}
        # The checkpoint does not say whether its outputs are numbers or logits.
        task = {"class": None, "config": {"num_tasks": self["num_classes"]}}
        return {**config, "task": task} if self.has_head else config

    def move(self, transfer: Transfer) -> None:
        dim, inner = self["embedding_dim"], self["ffn_embedding_dim"]
        heads = self["num_attention_heads"]
        self.move_encodings(transfer)
        if self["encoder_normalize_before"]:
            transfer.norm("backbone/embedding_norm", "graph_encoder.emb_layer_norm", dim)
        for n in range(self["num_hidden_layers"]):
            ours, theirs = f"backbone/block_{n}", f"graph_encoder.layers.{n}"
            attention = [f"{theirs}.self_attn.{name}_proj" for name in ("q", "k", "v", "out")]
            transfer.attention(f"{ours}/attention", attention, dim, heads, self["bias"])
            transfer.norm(f"{ours}/attention_norm", f"{theirs}.self_attn_layer_norm", dim)
            transfer.dense(f"{ours}/feedforward_1", f"{theirs}.fc1", dim, inner)
            transfer.dense(f"{ours}/feedforward_2", f"{theirs}.fc2", inner, dim)
            transfer.norm(f"{ours}/output_norm", f"{theirs}.final_layer_norm", dim)
        transfer.dense("head_dense_0", "lm_head_transform_weight", dim, dim)
        transfer.norm("head_norm", "layer_norm", dim)
        if not self.has_head:
            transfer.ours = {k: v for k, v in transfer.ours.items() if k.startswith("backbone/")}
            return
        kernel = transfer.take("classifier.classifier.weight", self["num_classes"], dim)
        transfer.ours["head_output/kernel"] = kernel.T
        bias = transfer.take("classifier.lm_output_learned_bias", 1)
        transfer.ours["head_output/bias"] = np.repeat(bias, self["num_classes"])

    def move_encodings(self, transfer: Transfer) -> None:
        dim, heads = self["embedding_dim"], self["num_attention_heads"]
        offset = self.options["atom_offset"]
        if offset not in (2, 3):
            raise ValueError(f"`atom_offset` must be 2 or 3. Received: {offset!r}.")

        def node(name: str, rows: int) -> np.ndarray:
            return transfer.take(f"graph_encoder.graph_node_feature.{name}.weight", rows, dim)

        def pair(name: str, rows: int, columns: int = heads) -> np.ndarray:
            return transfer.take(f"graph_encoder.graph_attn_bias.{name}.weight", rows, columns)

        # Row 0 of each table is padding.
        degrees = [
            node(f"{way}_degree_encoder", self[f"num_{way}_degree"]) for way in ("in", "out")
        ]
        distances = [
            *range(1, self.max_distance + 2),
            min(UNREACHABLE + 1, self["num_spatial"] - 1),
        ]
        hops = pair("edge_dis_encoder", self["num_edge_dis"] * heads * heads, 1)
        atoms = self.rows("num_atoms", ATOM_VOCAB_SIZES, offset)
        bonds = self.rows("num_edges", BOND_VOCAB_SIZES, _BOND_OFFSET)
        ours = {
            "node_embedding/embeddings": node("atom_encoder", self["num_atoms"] + 1)[atoms],
            "centrality_encoding/embeddings": sum(t[1 : self.max_degree + 2] for t in degrees),
            "graph_token/token": node("graph_token", 1)[0],
            "graph_token/bias": pair("graph_token_virtual_distance", 1)[0],
            "spatial_encoding/embeddings": pair("spatial_pos_encoder", self["num_spatial"])[
                distances
            ],
            "edge_encoding/embedding/embeddings": pair("edge_encoder", self["num_edges"] + 1)[
                bonds
            ],
            "edge_encoding/kernel": hops.reshape(-1, heads, heads)[: self["multi_hop_max_dist"]],
        }
        transfer.ours.update({f"backbone/{name}": np.asarray(t) for name, t in ours.items()})

    def rows(self, setting: str, sizes: Sequence[int], offset: int) -> list[int]:
        rows = [
            _COLUMN_STRIDE * c + offset + n for c, size in enumerate(sizes) for n in range(size)
        ]
        if rows[-1] > self[setting]:
            self.refuse(setting, f"OGB's features reach row {rows[-1]}")
        return rows
