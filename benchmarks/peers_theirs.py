"""The peers' side of peers.py. It runs in their environment, which has no Keras."""

import peers
import torch
from ogb.utils import smiles2graph
from torch import nn


def training(model, batches, loss_of):
    optimizer = torch.optim.Adam(model.train().parameters(), 1e-4)

    def epoch():
        for batch in batches:
            optimizer.zero_grad()
            loss_of(batch).backward()
            optimizer.step()

    return epoch, sum(parameter.numel() for parameter in model.parameters())


def gps(smiles, num_layers, hidden_dim, num_heads, intermediate_dim, walk_steps=20):
    from ogb.graphproppred.mol_encoder import AtomEncoder, BondEncoder
    from torch_geometric import data, loader, transforms
    from torch_geometric import nn as geometric

    assert intermediate_dim == 2 * hidden_dim, "GPSConv has no other width"

    def graph(text):
        parts = smiles2graph(text)
        tensors = (torch.from_numpy(parts[k]) for k in ("node_feat", "edge_index", "edge_feat"))
        return transforms.AddRandomWalkPE(walk_steps, "walk")(data.Data(*tensors, torch.randn(1)))

    def mlp(outputs):
        first, second = nn.Linear(hidden_dim, hidden_dim), nn.Linear(hidden_dim, outputs)
        return nn.Sequential(first, nn.ReLU(), second)

    atoms, bonds = AtomEncoder(hidden_dim), BondEncoder(hidden_dim)
    walk, head = nn.Linear(walk_steps, hidden_dim), mlp(1)
    blocks = [
        geometric.GPSConv(hidden_dim, geometric.GINEConv(mlp(hidden_dim)), num_heads)
        for _ in range(num_layers)
    ]

    def loss_of(batch):
        x, edges = atoms(batch.x) + walk(batch.walk), bonds(batch.edge_attr)
        for block in blocks:
            x = block(x, batch.edge_index, batch.batch, edge_attr=edges)
        return (head(geometric.global_mean_pool(x, batch.batch))[:, 0] - batch.y).abs().mean()

    batches = loader.DataLoader([graph(text) for text in smiles], peers.BATCH_SIZE, shuffle=True)
    return training(nn.ModuleList([atoms, bonds, walk, head, *blocks]), batches, loss_of)


def preprocessed(text):
    from transformers.models.graphormer.collating_graphormer import preprocess_item

    parts = smiles2graph(text)
    return preprocess_item({**parts, "edge_attr": parts["edge_feat"], "y": [0.5]})


def graphormer(smiles, num_layers, hidden_dim, num_heads, intermediate_dim):
    from transformers import GraphormerConfig, GraphormerForGraphClassification
    from transformers.models.graphormer.collating_graphormer import GraphormerDataCollator

    config = GraphormerConfig(
        num_classes=1,
        num_hidden_layers=num_layers,
        embedding_dim=hidden_dim,
        ffn_embedding_dim=intermediate_dim,
        num_attention_heads=num_heads,
        dropout=0.0,
        attention_dropout=0.0,
        activation_dropout=0.0,
    )
    model, collate = GraphormerForGraphClassification(config), GraphormerDataCollator()
    batches = [
        collate([preprocessed(text) for text in smiles[start : start + peers.BATCH_SIZE]])
        for start in range(0, len(smiles), peers.BATCH_SIZE)
    ]
    for batch in batches:  # the model reads no further along a path
        batch["input_edges"] = batch["input_edges"][:, :, :, : config.multi_hop_max_dist].clone()
    return training(model, batches, lambda batch: model(**batch).loss)


def featurize(smiles):
    preprocessed(smiles[0])  # compiles its Cython

    def epoch():
        for text in smiles:
            preprocessed(text)

    return epoch, 0


if __name__ == "__main__":
    peers.serve(gps, graphormer, featurize)
