import keras
import numpy as np
import pytest
from helpers import JIT, MOLECULES, TINY, assert_close, chain
from rdkit import Chem
from rdkit.Chem import Descriptors

import kerasgraph as kg
from kerasgraph.models import GraphRegressor

NAMES = ["TPSA", "MolWt"]
VALUES = np.array(
    [[getattr(Descriptors, name)(Chem.MolFromSmiles(s)) for name in NAMES] for s in MOLECULES]
)


def test_each_slot_holds_its_molecules_descriptors(monkeypatch):
    with pytest.warns(kg.data.InvalidRowsWarning):
        data = kg.data.from_smiles(["C1CC(", *MOLECULES], batch_size=5)
    assert_close(data.descriptors(NAMES), np.vstack([[np.nan] * 2, VALUES]))
    monkeypatch.setattr("kerasgraph.data.dataset.describe", None)  # a subset computes nothing
    part = data.subset(range(data.num_rows)[::-1])
    batches = part.batches(kg.data.InputSpec(descriptors=tuple(NAMES)))
    batches.shuffle(1)
    slots = np.concatenate([inputs["descriptors"].reshape(-1, 2) for (inputs,) in batches])
    assert_close(batches.unpack_graphs(slots)[:-1], VALUES[::-1])


@pytest.mark.contract
def test_a_head_learns_from_them_and_keeps_their_scales(tmp_path):
    model = GraphRegressor.from_preset("gradformer_small", descriptors=NAMES, head_dims=(), **TINY)
    model.backbone.trainable = False
    model.compile(keras.optimizers.Adam(0.05), "mse", jit_compile=JIT)
    labels = VALUES @ [1.0, -1.0]
    model.fit(MOLECULES, labels, epochs=100, verbose=0)
    predicted = model.predict(MOLECULES, verbose=0)
    assert np.abs(predicted[:, 0] - labels).mean() < 0.1 * labels.std()
    scaling = model.get_layer("descriptor_scaling")
    np.testing.assert_allclose(scaling.mean.numpy(), VALUES.mean(0), rtol=0.02)
    model.start_training(kg.data.from_smiles(MOLECULES[:3], labels[:3]))
    np.testing.assert_allclose(1 / scaling.factor.numpy(), VALUES.std(0), rtol=0.05)

    model.save(tmp_path / "model.keras")
    model.save_to_preset(tmp_path / "preset")
    for other in (
        kg.load_model(tmp_path / "model.keras"),
        GraphRegressor.from_preset(tmp_path / "preset"),
    ):
        assert_close(other.predict(MOLECULES[::-1], verbose=0), predicted[::-1], 1e-4)


def test_all_of_them_are_stored_by_name():
    model = GraphRegressor.from_preset("gradformer_small", descriptors=True, **TINY)
    assert set(NAMES) < set(model.get_config()["descriptors"])


def test_what_has_no_descriptors_is_refused():
    with pytest.raises(ValueError, match="Did you mean 'MolWt'"):
        GraphRegressor.from_preset("gradformer_small", descriptors=["MolWT"], **TINY)
    graphs = kg.data.GraphDataset([chain(3)])
    with pytest.raises(ValueError, match="does not read"):
        GraphRegressor.from_preset("gradformer_small", descriptors=True, **TINY, **graphs.schema)
    model = GraphRegressor.from_preset("gradformer_small", descriptors=NAMES, **TINY)
    with pytest.raises(ValueError, match="computed from SMILES"):
        model.predict(kg.data.from_smiles(["CCO"]).graphs)
