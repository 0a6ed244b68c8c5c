import pytest

from arena.methods.templates import load_templates
from arena.system.errors import InputError


def test_overrides_replace_only_their_keys(tmp_path):
    path = tmp_path / "prompts.yaml"
    path.write_text("opener: Speaking as $role,")
    assert load_templates(str(path)) == load_templates() | {"opener": "Speaking as $role,"}


@pytest.mark.parametrize(
    ("text", "message"), [("openr: x", "Did you mean 'opener'"), ("opener: $who", r"no \$who")]
)
def test_overrides_reject_an_unknown_key_or_placeholder(tmp_path, text, message):
    path = tmp_path / "prompts.yaml"
    path.write_text(text)
    with pytest.raises(InputError, match=message):
        load_templates(str(path))
