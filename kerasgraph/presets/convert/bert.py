"""BERT, RoBERTa and ALBERT."""

from typing import Any, ClassVar

from kerasgraph.presets.convert.base import Converter, Transfer

_OTHER_HEADS = ("TokenClassification", "MultipleChoice", "QuestionAnswering")
_WITHOUT_POOLER = ("MaskedLM", "TokenClassification", "QuestionAnswering", "LMHeadModel")


class Bert(Converter):
    MODEL_TYPE, PREFIX, BACKBONE = "bert", "bert.", "BertBackbone"
    DEFAULTS: ClassVar[dict[str, Any]] = {
        "vocab_size": 30522,
        "hidden_size": 768,
        "num_hidden_layers": 12,
        "num_attention_heads": 12,
        "intermediate_size": 3072,
        "max_position_embeddings": 512,
        "type_vocab_size": 2,
        "hidden_act": "gelu",
        "hidden_dropout_prob": 0.1,
        "attention_probs_dropout_prob": 0.1,
        "layer_norm_eps": 1e-12,
    }
    FIXED: ClassVar[dict[str, Any]] = {"position_embedding_type": "absolute", "is_decoder": False}
    UNUSED = r"embeddings\.(position|token_type)_ids|cls\.(predictions|seq_relationship)\..+"

    @property
    def has_classifier(self) -> bool:
        return self.architecture.endswith("ForSequenceClassification")

    def backbone(self) -> dict[str, Any]:
        return {
            "vocabulary_size": self["vocab_size"],
            "num_layers": self["num_hidden_layers"],
            "num_heads": self["num_attention_heads"],
            "hidden_dim": self["hidden_size"],
            "intermediate_dim": self["intermediate_size"],
            "max_sequence_length": self["max_position_embeddings"],
            "num_segments": self["type_vocab_size"],
            "activation": self.activation("hidden_act"),
            "dropout": self["hidden_dropout_prob"],
            "attention_dropout": self["attention_probs_dropout_prob"],
            "layer_norm_epsilon": self["layer_norm_eps"],
        }

    def preset(self) -> dict[str, Any]:
        config: dict[str, Any] = {"backbone": {"class": self.BACKBONE, "config": self.backbone()}}
        if self.has_classifier:
            config["task"] = {"class": "TextClassifier", "config": self.classes()}
        return config

    def move(self, transfer: Transfer) -> None:
        self.move_embeddings(transfer, self["hidden_size"])
        self.move_blocks(transfer)
        self.move_head(transfer, "pooler.dense")

    def move_embeddings(self, transfer: Transfer, dim: int) -> None:
        for ours, theirs, rows in (
            ("token_embedding", "word", "vocab_size"),
            ("position_embedding", "position", "max_position_embeddings"),
            ("segment_embedding", "token_type", "type_vocab_size"),
        ):
            table = transfer.take(f"embeddings.{theirs}_embeddings.weight", self[rows], dim)
            transfer.ours[f"backbone/{ours}/embeddings"] = table
        transfer.norm("backbone/embeddings_layer_norm", "embeddings.LayerNorm", dim)

    def move_blocks(self, transfer: Transfer) -> None:
        names = [f"attention.self.{name}" for name in ("query", "key", "value")]
        names += ["attention.output.dense", "attention.output.LayerNorm"]
        names += ["intermediate.dense", "output.dense", "output.LayerNorm"]
        for n in range(self["num_hidden_layers"]):
            theirs = [f"encoder.layer.{n}.{name}" for name in names]
            self.move_block(transfer, f"backbone/transformer_layer_{n}", theirs)

    def move_block(self, transfer: Transfer, ours: str, theirs: list[str]) -> None:
        dim, inner = self["hidden_size"], self["intermediate_size"]
        *attention, attention_norm, widen, narrow, output_norm = theirs
        heads = self["num_attention_heads"]
        transfer.attention(f"{ours}/self_attention_layer", attention, dim, heads)
        transfer.norm(f"{ours}/self_attention_layer_norm", attention_norm, dim)
        transfer.dense(f"{ours}/feedforward_intermediate_dense", widen, dim, inner)
        transfer.dense(f"{ours}/feedforward_output_dense", narrow, inner, dim)
        transfer.norm(f"{ours}/feedforward_layer_norm", output_norm, dim)

    def move_head(self, transfer: Transfer, pooler: str) -> None:
        dim = self["hidden_size"]
        has_pooler = any(name.startswith(pooler) for name in transfer.left)
        if has_pooler or not self.architecture.endswith(_WITHOUT_POOLER):
            transfer.dense("backbone/pooled_dense", pooler, dim, dim)
        if self.has_classifier:
            transfer.dense("logits", "classifier", dim, self.classes()["num_classes"])
        self.drop_other_head(transfer)

    def drop_other_head(self, transfer: Transfer) -> None:
        if self.architecture.endswith(_OTHER_HEADS):
            for name in [n for n in transfer.left if n.startswith(("classifier.", "qa_outputs."))]:
                del transfer.left[name]


class Roberta(Bert):
    """Its positions are counted from after the padding id, and it has one token type."""

    MODEL_TYPE, PREFIX, BACKBONE = "roberta", "roberta.", "RobertaBackbone"
    DEFAULTS: ClassVar[dict[str, Any]] = {**Bert.DEFAULTS, "vocab_size": 50265}
    UNUSED = r"embeddings\.(position|token_type)_ids|lm_head\..+|pooler\.dense\.(weight|bias)"

    @property
    def first_position(self) -> int:
        return int(self.config.get("pad_token_id", 1)) + 1

    def backbone(self) -> dict[str, Any]:
        config = super().backbone()
        del config["num_segments"]
        config["max_sequence_length"] -= self.first_position
        return config

    def move(self, transfer: Transfer) -> None:
        dim, ours = self["hidden_size"], transfer.ours
        self.move_embeddings(transfer, dim)
        tokens, positions, segments = (
            ours.pop(f"backbone/{name}_embedding/embeddings")
            for name in ("token", "position", "segment")
        )
        ours["backbone/embeddings/token_embedding/embeddings"] = tokens
        ours["backbone/embeddings/position_embedding/embeddings"] = (
            positions[self.first_position :] + segments[0]
        )
        self.move_blocks(transfer)
        if self.has_classifier:
            transfer.dense("pooled_dense", "classifier.dense", dim, dim)
            transfer.dense("logits", "classifier.out_proj", dim, self.classes()["num_classes"])
        self.drop_other_head(transfer)


class Albert(Bert):
    MODEL_TYPE, PREFIX, BACKBONE = "albert", "albert.", "AlbertBackbone"
    DEFAULTS: ClassVar[dict[str, Any]] = {
        **Bert.DEFAULTS,
        "vocab_size": 30000,
        "embedding_size": 128,
        "hidden_size": 4096,
        "num_hidden_groups": 1,
        "inner_group_num": 1,
        "num_attention_heads": 64,
        "intermediate_size": 16384,
        "hidden_act": "gelu_new",
        "hidden_dropout_prob": 0.0,
        "attention_probs_dropout_prob": 0.0,
    }
    UNUSED = r"embeddings\.(position|token_type)_ids|(predictions|sop_classifier)\..+"

    def backbone(self) -> dict[str, Any]:
        return {
            **super().backbone(),
            "embedding_dim": self["embedding_size"],
            "num_groups": self["num_hidden_groups"],
            "num_inner_repetitions": self["inner_group_num"],
        }

    def move(self, transfer: Transfer) -> None:
        narrow, wide = self["embedding_size"], self["hidden_size"]
        self.move_embeddings(transfer, narrow)
        projection = "encoder.embedding_hidden_mapping_in"
        transfer.dense("backbone/embedding_projection", projection, narrow, wide)
        names = [f"attention.{name}" for name in ("query", "key", "value", "dense", "LayerNorm")]
        names += ["ffn", "ffn_output", "full_layer_layer_norm"]
        for group in range(self["num_hidden_groups"]):
            for inner in range(self["inner_group_num"]):
                block = f"encoder.albert_layer_groups.{group}.albert_layers.{inner}"
                ours = f"backbone/group_{group}_inner_layer_{inner}"
                self.move_block(transfer, ours, [f"{block}.{name}" for name in names])
        self.move_head(transfer, "pooler")
