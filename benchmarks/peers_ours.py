"""Our side of peers.py."""

import keras
import numpy as np
import peers

import kerasgraph as kg


def training(backbone, smiles):
    labels = np.random.default_rng(0).standard_normal(len(smiles))
    data = kg.data.from_smiles(smiles, labels, peers.BATCH_SIZE)
    model = kg.models.GraphRegressor(backbone, head_dims=[backbone.hidden_dim])
    model.compile(keras.optimizers.Adam(1e-4), "mae", jit_compile=kg.backend.SUPPORTS_XLA)
    list(model.batches(data))  # distances and walks are computed beforehand, as for the peers
    weights = sum(int(np.prod(weight.shape)) for weight in model.trainable_weights)
    return lambda: model.fit(data, verbose=0), weights


def gps(smiles, **sizes):
    return training(kg.models.GradformerBackbone(**sizes, norm="batch"), smiles)


def graphormer(smiles, **sizes):
    return training(kg.models.GraphormerBackbone(**sizes, max_degree=510, max_distance=509), smiles)


def featurize(smiles):
    """Ours includes canonicalising and batching. It is too few molecules for the cache on disk."""
    model = kg.models.GraphormerBackbone(num_layers=1)
    return lambda: list(model.batches(smiles)), 0


if __name__ == "__main__":
    peers.serve(gps, graphormer, featurize)
