"""Our Graphormer, given the weights of one that `transformers` ran, has its outputs."""

import json

import numpy as np
import pytest
from helpers import JIT, assert_close
from safetensors.numpy import load_file

import kerasgraph as kg
from kerasgraph.data.featurizer import ATOM_VOCAB_SIZES, BOND_VOCAB_SIZES


def converted(tensors):
    def take(name):
        return tensors[f"encoder.graph_encoder.{name}.weight"]

    def used_rows(table, sizes, offset):
        return np.concatenate([table[512 * c + offset :][:size] for c, size in enumerate(sizes)])

    node, pair = "graph_node_feature.", "graph_attn_bias."
    ours = {
        "node_embedding/embeddings": used_rows(take(node + "atom_encoder"), ATOM_VOCAB_SIZES, 2),
        "centrality_encoding/embeddings": (
            take(node + "in_degree_encoder") + take(node + "out_degree_encoder")
        )[1:],
        "spatial_encoding/embeddings": take(pair + "spatial_pos_encoder")[1:],
        "edge_encoding/embedding/embeddings": used_rows(
            take(pair + "edge_encoder"), BOND_VOCAB_SIZES, 3
        ),
        "edge_encoding/kernel": take(pair + "edge_dis_encoder").reshape(-1, 4, 4)[:5],
        "graph_token/token": take(node + "graph_token"),
        "graph_token/bias": take(pair + "graph_token_virtual_distance"),
    }
    ours = {f"backbone/{name}": value for name, value in ours.items()}
    pairs = {
        "backbone/embedding_norm": "encoder.graph_encoder.emb_layer_norm",
        "head_dense_0": "encoder.lm_head_transform_weight",
        "head_norm": "encoder.layer_norm",
    }
    block = {
        "attention/query": "self_attn.q_proj",
        "attention/key": "self_attn.k_proj",
        "attention/value": "self_attn.v_proj",
        "attention/attention_output": "self_attn.out_proj",
        "attention_norm": "self_attn_layer_norm",
        "feedforward_1": "fc1",
        "feedforward_2": "fc2",
        "output_norm": "final_layer_norm",
    }
    for n in range(2):
        pairs |= {
            f"backbone/block_{n}/{a}": f"encoder.graph_encoder.layers.{n}.{b}"
            for a, b in block.items()
        }
    for mine, theirs in pairs.items():
        weight, bias = ("gamma", "beta") if "norm" in mine else ("kernel", "bias")
        ours[f"{mine}/{weight}"], ours[f"{mine}/{bias}"] = (
            tensors[f"{theirs}.weight"].T,
            tensors[f"{theirs}.bias"],
        )
    ours["head_output/kernel"] = tensors["classifier.classifier.weight"].T
    ours["head_output/bias"] = tensors["classifier.lm_output_learned_bias"]
    return ours


@pytest.mark.contract
def test_reference_outputs(shared):
    expected = json.loads((shared / "reference/graphormer_tiny_expected.json").read_text())
    sizes = {"num_layers": 2, "hidden_dim": 32, "num_heads": 4, "intermediate_dim": 48}
    model = kg.models.GraphRegressor.from_preset(
        "graphormer_slim", **sizes, head_dims=[32], featurizer={"canonical": False}
    )
    tensors = converted(load_file(shared / "reference/graphormer_tiny/model.safetensors"))
    for name, weight in model.weights_by_name().items():
        if weight.trainable:
            weight.assign(tensors[name].reshape(weight.shape))
    model.jit_compile = JIT
    predictions = model.predict(kg.data.from_smiles([row["smiles"] for row in expected]), verbose=0)
    assert_close(predictions, np.array([row["offset_2"] for row in expected]))
