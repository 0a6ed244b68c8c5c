from pathlib import Path

from typer.testing import CliRunner

from arena.builds.export_validation import compute_logits
from arena.cli.main import app
from arena.models.adapters import fetch_adapter
from arena.models.store import fetch_gguf
from tests.tiny_models import create_tiny_adapter, create_tiny_checkpoint


def run_models_command(*arguments):
    return CliRunner().invoke(app, ["models", *map(str, arguments)])


def test_pulled_model_is_listed_until_removed(tmp_path):
    directory = create_tiny_checkpoint(tmp_path / "tiny")
    path = Path(run_models_command("pull", f"{directory}:F16").stdout.strip())
    assert path.is_file()
    assert "F16" in run_models_command().stdout
    assert run_models_command("remove", directory).exit_code == 0
    assert not path.exists()
    listing = run_models_command().stdout
    assert "smollm2-1.7b" in listing
    assert "F16" not in listing


def test_export_rejects_an_existing_file(tmp_path):
    directory, file = create_tiny_checkpoint(tmp_path / "tiny"), tmp_path / "out.gguf"
    run_models_command("export", f"{directory}:F16", file)
    original_bytes = file.read_bytes()
    assert original_bytes.startswith(b"GGUF")
    assert "already exists" in str(run_models_command("export", f"{directory}:F32", file).exception)
    assert file.read_bytes() == original_bytes


def test_export_leaves_no_temporary_file_after_success_or_failure(tmp_path, monkeypatch):
    create_tiny_adapter(tmp_path / "lora", create_tiny_checkpoint(tmp_path / "base"))
    lineup, directory = tmp_path / "pair.yaml", tmp_path / "out"
    lineup.write_text("model: ./base\npersonas: [{id: a, adapter: lora}, {id: b}]")
    assert (
        run_models_command("export", lineup, directory / "one.gguf", "--mix", "a=1").exit_code == 0
    )
    monkeypatch.setattr("arena.models.gguf.export.quantize", lambda *_: 1 / 0)
    assert (
        run_models_command("export", lineup, directory / "two.gguf", "--mix", "a=1").exit_code == 1
    )
    assert [path.name for path in directory.iterdir()] == ["one.gguf"]


def test_exported_merge_matches_the_scaled_adapters(tmp_path):
    base, file = create_tiny_checkpoint(tmp_path / "base"), tmp_path / "merge.gguf"
    adapter_directories = [
        create_tiny_adapter(tmp_path / f"p{n}", base, seed=n, lora_b_std=0.2) for n in range(2)
    ]
    lineup = tmp_path / "pair.yaml"
    lineup.write_text("model: ./base:F32\npersonas: [{id: a, adapter: p0}, {id: b, adapter: p1}]")
    assert "no merged model" in str(run_models_command("export", lineup, file).exception)
    run_models_command("export", lineup, file, "--mix", "a=0.25,b=0.75")

    gguf = fetch_gguf(f"{base}:F32")
    scaled_adapters = [
        (fetch_adapter(str(directory), gguf), scale)
        for directory, scale in zip(adapter_directories, (0.25, 0.75), strict=True)
    ]
    merged_logits, adapter_logits, base_logits = (
        compute_logits(model, "Which is it?", adapters)[1]
        for model, adapters in ((file, ()), (gguf, scaled_adapters), (gguf, ()))
    )
    assert (
        abs(merged_logits - adapter_logits).max() < 0.02 * abs(base_logits - adapter_logits).max()
    )
