import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bnech"], "Did you mean `arena bench`?"),
        (["--model", "x", "bench"], "Flags go after the command"),
        (["Is it so?"], "needs a terminal"),
        ([], "needs a terminal"),
        (["debate", " "], "empty"),
        (["debate", "x" * 10_000_000], "characters"),
        (["debate", "Which?", "--choice", "one"], "2 to 10 choices"),
        (["debate", "Why?", "--lineup", "hdm-prompted"], "Did you mean 'hmd-prompted'?"),
        (["debate", "Why?", "--lineup", "../hmd"], "no lineup or file"),
        (["build", "../smoke"], "no recipe or file"),
        (["build", "smoke", "--set", "name=../../out"], "up to 64 letters"),
        (["debate", "Why?", "--protocol", "pannel"], "--protocol"),
        (["debate", "Why?", "--min-tokens", "9", "--max-tokens", "3"], "at most --max-tokens"),
        (["bench"], "one source"),
        (["bench", "--sample", "--mmlu", "3"], "one source"),
        (["bench", "--sample", "--methods", "debat"], "Did you mean 'debate'?"),
        (["bench", "--sample", "--methods", "merged", "--lineup", "plain"], "no merged model"),
        (["bench", "--resume", "last"], "no run"),
        (["bench", "--resume", "last", "--sample"], "keeps its questions"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_input_exits_2_with_a_short_message_before_any_model_loads(
    arena, fake_models, arguments, message
):
    result = arena(*arguments)
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert len(result.err.splitlines()) <= 2
    assert not fake_models.loaded_models


def test_unexpected_exception_shows_a_traceback_only_with_debug(arena, fake_models):
    fake_models.reply = lambda request: 1 / 0
    result = arena("debate", "Why?")
    assert result.code == 1
    assert "ZeroDivisionError" in result.err
    assert "Traceback" not in result.err
    with pytest.raises(ZeroDivisionError):
        arena("debate", "Why?", "--debug")


def test_help_imports_no_slow_module():
    script = (
        "import sys, atexit; from arena.cli.main import main;"
        "atexit.register(lambda: print(*sys.modules, file=sys.stderr)); main(['--help'])"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "bench" in result.stdout
    slow_modules = {"textual", "torch", "llama_cpp", "datasets", "numpy", "scipy", "arena.api"}
    assert not slow_modules & set(result.stderr.split())
