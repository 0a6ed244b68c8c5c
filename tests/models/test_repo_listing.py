"""Selection of a model among the GGUF files of a Hub repo."""

import pytest

from arena.models.hub import RepoListing
from arena.models.reference import ModelReference
from arena.system.errors import InputError

SHARD_NAMES = [f"UD-Q6_K_XL/tiny-UD-Q6_K_XL-0000{number}-of-00002.gguf" for number in (1, 2)]
FILE_NAMES = [
    *(f"{prefix}-tiny-Q8_0.gguf" for prefix in ("dflash", "dspark", "eagle3", "mmproj", "mtp")),
    *SHARD_NAMES,
    "imatrix-quants/tiny-IQ2_M.gguf",
    "tiny-BF16.gguf",
    "tiny-MTP-Q5_0.gguf",
    "tiny-Q3_K_S-imat.gguf",
    "tiny-Q4_K_M-imat.gguf",
    "tiny-Q4_K_M.gguf",
    "tiny-UD-Q4_K_XL.gguf",
]


def select_files(suffix, file_names=FILE_NAMES):
    source = ModelReference.parse(f"maker/tiny-GGUF{suffix}").source
    return RepoListing(source, "main", dict.fromkeys(file_names, 1)).get_gguf_files()


@pytest.mark.parametrize(
    ("suffix", "expected"),
    [
        ("", ["tiny-Q4_K_M.gguf"]),
        (":UD-Q4_K_XL", ["tiny-UD-Q4_K_XL.gguf"]),
        (":q4_k_xl", ["tiny-UD-Q4_K_XL.gguf"]),
        (":UD-Q6_K_XL", SHARD_NAMES),
        (":Q3_K_S", ["tiny-Q3_K_S-imat.gguf"]),
        (":IQ2_M", ["imatrix-quants/tiny-IQ2_M.gguf"]),
        (":Q5_0", ["tiny-MTP-Q5_0.gguf"]),
    ],
)
def test_quant_selects_model_and_never_auxiliary_file(suffix, expected):
    assert select_files(suffix) == expected


def test_first_model_is_selected_without_preferred_quant():
    assert select_files("", ["mtp-tiny-F16.gguf", "tiny-F16.gguf"]) == ["tiny-F16.gguf"]


@pytest.mark.parametrize("quant", ["Q8_0", "F16", "Q4_K"])
def test_quant_must_be_whole_token_of_model_file(quant):
    with pytest.raises(InputError, match=f"has no {quant} file"):
        select_files(f":{quant}")
