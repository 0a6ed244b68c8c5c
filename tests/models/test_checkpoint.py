import json

import numpy as np
import pytest

from arena.models import checkpoint
from arena.models.checkpoint import read_tensors
from arena.system.errors import InputError

HEADER = {
    "__metadata__": {"format": "pt"},
    "z": {"dtype": "BF16", "shape": [2], "data_offsets": [0, 4]},
    "a": {"dtype": "F32", "shape": [1, 1], "data_offsets": [4, 8]},
}
# The bfloat16 values 1 and -2, followed by the float32 value 0.5.
DATA = np.array([0x3F80, 0xC000], "<u2").tobytes() + np.array([0.5], "<f4").tobytes()


def encode_safetensors(header):
    header_bytes = json.dumps(header).encode()
    return len(header_bytes).to_bytes(8, "little") + header_bytes + DATA


@pytest.fixture
def path(tmp_path):
    return tmp_path / "model.safetensors"


def test_read_tensors_preserves_storage_order_and_decodes_bfloat16(path):
    path.write_bytes(encode_safetensors(HEADER))
    values = [(name, tensor.read_float32().tolist()) for name, tensor in read_tensors(path).items()]
    assert values == [("z", [1, -2]), ("a", [[0.5]])]


@pytest.mark.parametrize(
    "content",
    [
        pytest.param(b"", id="empty"),
        pytest.param(encode_safetensors(HEADER)[:20], id="truncated header"),
        pytest.param(encode_safetensors(HEADER)[:-1], id="truncated data"),
        pytest.param(encode_safetensors([]), id="header is not an object"),
        pytest.param(encode_safetensors({"a": {"dtype": "F32"}}), id="missing shape"),
        pytest.param(
            encode_safetensors({"a": HEADER["a"] | {"data_offsets": [4]}}), id="missing end offset"
        ),
    ],
)
def test_read_tensors_rejects_corrupt_file(path, content):
    path.write_bytes(content)
    with pytest.raises(InputError, match="truncated or corrupt"):
        read_tensors(path)


def test_read_tensors_rejects_oversized_header(path, monkeypatch):
    path.write_bytes(encode_safetensors(HEADER))
    monkeypatch.setattr(checkpoint, "MAX_JSON_BYTES", 10)
    with pytest.raises(InputError, match="truncated or corrupt"):
        read_tensors(path)
