import pickle
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from kerasgraph.presets.torch_file import read_torch_file


@pytest.mark.peer
@pytest.mark.parametrize("zipped", [True, False])
def test_what_torch_saves(tmp_path, zipped):
    torch = pytest.importorskip("torch")
    base = torch.arange(24.0).reshape(4, 6)
    tensors = {
        "plain": base,
        "view": base[1:, ::2].T,
        "parameter": torch.nn.Parameter(base + 1),
        "half": base.half(),
        "brain": base.bfloat16(),
        "ids": torch.arange(5).expand(1, -1),
        "scalar": torch.tensor(-1e4),
        **torch.nn.Linear(2, 3).state_dict(),
    }
    torch.save(tensors, tmp_path / "weights.bin", _use_new_zipfile_serialization=zipped)
    found = read_torch_file(tmp_path / "weights.bin")
    assert list(found) == list(tensors)
    for name, tensor in tensors.items():
        np.testing.assert_array_equal(found[name].astype(float), tensor.detach().double().numpy())


@pytest.mark.parametrize("zipped", [True, False])
def test_code_in_the_file_is_not_run(tmp_path, zipped):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    path, data = tmp_path / "weights.bin", pickle.dumps({"w": Touch()})
    path.write_bytes(data)
    if zipped:
        with zipfile.ZipFile(path, "w") as archive:
            archive.writestr("weights/data.pkl", data)
    with pytest.raises(ValueError, match=r"more than weights: it refers to _?io.open"):
        read_torch_file(path)
    assert not (tmp_path / "touched").exists()


def test_a_truncated_file(shared, tmp_path):
    data = (shared / "reference/graphormer_tiny_bin/pytorch_model.bin").read_bytes()

    @given(st.integers(0, len(data) - 1))
    def check(length):
        (tmp_path / "cut.bin").write_bytes(data[:length])
        with pytest.raises(ValueError, match=r"cut.bin is damaged or truncated"):
            read_torch_file(tmp_path / "cut.bin")

    check()
