from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_app.errors import InputError
from edge_app.settings import Settings, changed_settings, load_settings

CLEAN = """site = 'Clinique Sainte-Thérèse'
preparation = 'liquid'
source = 'photos/new'
code_pattern = '\\d+-\\d'

[deposit]
liquid_mm2 = 133
"""
AS_SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "letter case": CLEAN.replace("site", "Site").replace("liq", "LIQ").replace("[dep", "[Dep"),
    "empty rows": "\n \n" + CLEAN.replace("\n", "\n\n"),
    "backslashes": CLEAN.replace("/", "\\"),
    "doubled backslashes": CLEAN.replace("'", '"').replace("\\", "\\\\"),
    "no last line end": CLEAN.strip(),
}


def load(folder, content, name="settings.toml"):
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return load_settings(folder)


@pytest.mark.parametrize("way", AS_SAVED)
def test_settings_as_notepad_saves_them_read_like_clean_ones(tmp_path, way):
    clean = load(tmp_path, CLEAN)
    assert (clean.source, clean.code_pattern) == ("photos/new", r"\d+-\d")
    assert load(tmp_path, AS_SAVED[way]) == clean


def test_file_that_notepad_named_txt_is_read_unless_there_are_two(tmp_path):
    assert load(tmp_path, CLEAN, "Settings.toml.txt").preparation == "liquid"
    with pytest.raises(InputError, match="keep one"):
        load(tmp_path, CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("prot = 80", "'prot': no such setting"),
        ("[pins]\nsite = 'x'", "'pins.site': no such setting"),
        ("Our settings, March 2027\n" + CLEAN, "line 1"),
        (CLEAN.replace("\n", ";;\n"), "line 1"),
        ('code_pattern = "\\d+"', "'quotes'"),
        ('source = "C:\\new"', "control character"),
        ("port: 9000", "line 1"),
        ("idle_minutes = 2,5", "numbers as 0.25"),
        ("idle_minutes = nan", "idle_minutes"),
        ("site = Kisumu", "'quotes'"),
        ("site = 'a'\nSITE = 'b'", "twice"),
        ("code_pattern = '('", "regular expression"),
        ("trusted_keys = ['abc']", "trusted_keys"),
        ("source = ''", "empty"),
        ("format = 2", "format"),
        ("[pins]\nred = 4\nblue = 4", "share one pin"),
        ("#" * 70_000, "larger than"),
        ("site = " + "[" * 30_000, "not valid TOML"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.encode("cp1252"), "UTF-8"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_bad_settings_are_refused_by_their_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        load(tmp_path, content)


@settings(max_examples=150)
@given(
    st.integers(0, len(CLEAN)), st.integers(0, 9), st.text("[]{}'\"\\=.,;#\n\0é1e_ ", max_size=5)
)
def test_any_slip_gives_settings_or_a_refusal_that_names_the_file(tmp_path_factory, at, cut, slip):
    try:
        loaded = load(tmp_path_factory.mktemp("data"), CLEAN[:at] + slip + CLEAN[at + cut :])
    except InputError as error:
        assert "settings.toml" in str(error)
    else:
        assert isinstance(loaded, Settings)


def test_installer_changes_one_key_and_keeps_the_rest(tmp_path):
    before = load(tmp_path, "# ours\n" + AS_SAVED["letter case"])
    changed = changed_settings(tmp_path, {"site": "B", "language": "fr"})
    assert changed.startswith(b"# ours\n")
    assert load(tmp_path, changed) == before.model_copy(update={"site": "B", "language": "fr"})


def test_manual_explains_every_setting():
    manual = (Path(__file__).parents[2] / "docs/device.md").read_text("utf-8")
    assert [key for key in Settings.model_fields if f"`{key}" not in manual] == []
