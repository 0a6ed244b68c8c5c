from arena.models.catalog import load_catalog
from arena.models.gguf.quantization import BITS_PER_WEIGHT


def test_entries_have_valid_quantization_and_tested_entries_pin_revision():
    for entry in load_catalog().values():
        assert entry.quant in BITS_PER_WEIGHT
        assert entry.revision or not entry.is_tested
