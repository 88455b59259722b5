import numpy as np
import pytest
from helpers import MOLECULES
from rdkit import Chem
from rdkit.Chem import Descriptors, rdFingerprintGenerator

import kerasgraph as kg
from kerasgraph.data import bulk, descriptors

FEATURIZER = kg.data.MoleculeFeaturizer()


def described(smiles):
    return descriptors.describe_molecule(FEATURIZER.molecule(smiles))


@pytest.mark.parametrize("smiles", MOLECULES)
def test_the_values_are_rdkits(smiles):
    ours, molecule = described(smiles), Chem.MolFromSmiles(Chem.CanonSmiles(smiles))
    theirs = Descriptors.CalcMolDescriptors(molecule, missingVal=np.nan)
    expected = [theirs[name] for name in descriptors.descriptor_functions()]
    np.testing.assert_allclose(ours.descriptors[0], expected, rtol=1e-5, atol=1e-6)
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=2, fpSize=1024)
    bits = np.flatnonzero(np.unpackbits(ours.fingerprints[0]))
    assert bits.tolist() == list(morgan.GetFingerprint(molecule).GetOnBits())
    atoms = dict(zip(descriptors.ATOM_PROPERTIES, ours.atoms.T, strict=True))
    assert atoms["polar_area"].sum() == pytest.approx(theirs["TPSA"], abs=1e-3)
    assert atoms["estate"].max() == pytest.approx(theirs["MaxEStateIndex"], abs=1e-4)


def test_atoms_are_in_the_graphs_order_however_it_is_spelled():
    first, second = described("OCCc1ccccn1"), described("n1ccccc1CCO")
    np.testing.assert_array_equal(first.atoms, second.atoms)
    elements = FEATURIZER("n1ccccc1CCO").node_features[:, 0] + 1
    polar = first.atoms[:, descriptors.ATOM_PROPERTIES.index("polar_area")]
    # Ertl's contributions of a hydroxyl group and of pyridine's nitrogen
    np.testing.assert_allclose(polar, [{6: 0, 7: 12.89, 8: 20.23}[each] for each in elements])


@pytest.mark.parametrize("smiles", ["[U]", "[H][H]", "[H+]", "*C", "Cl[Pt](Cl)(N)N", "C" * 150])
def test_odd_molecules_get_numbers_or_nan(smiles):
    values = described(smiles)
    assert len(values.atoms) == FEATURIZER(smiles).num_nodes
    assert not np.isinf(values.descriptors).any() and not np.isinf(values.atoms).any()
    assert np.isfinite(values.descriptors).mean() > 0.8


def test_workers_and_the_cache_give_the_same(monkeypatch, tmp_path, caplog):
    monkeypatch.setattr(bulk, "CHUNK_ROWS", 4)
    monkeypatch.setattr(bulk, "_FEWEST_CACHED", 4)
    monkeypatch.setattr(bulk, "usable_cores", lambda: 2)
    monkeypatch.setenv("KERASGRAPH_CACHE", str(tmp_path))
    expected = vars(descriptors.Descriptions.joined([described(each) for each in MOLECULES]))
    bulk.featurize(MOLECULES, FEATURIZER)  # the same molecules, whose chunks are of another kind
    for progress in ([1 / 3, 2 / 3, 1], []):
        heard = []
        np.testing.assert_equal(vars(bulk.describe(MOLECULES, FEATURIZER, heard.append)), expected)
        assert heard == progress
    assert "died" not in caplog.text
