"""Runs `papscreen screen` into a test's own folder."""

import json

from click.testing import CliRunner

from edge_app.cli import main


def screen(folder, *words):
    words = ["screen", *words, "--out", folder / "out"]
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def screened(folder, *words):
    done = screen(folder, *words)
    assert done.exit_code == 0, done.output
    return json.loads((folder / "out/result.json").read_text("utf-8")) | {"said": done.stderr}


def refusal(folder, *words):
    done = screen(folder, *words)
    assert done.exit_code == 2 and len(done.output.splitlines()) == 1, done.output
    return done.output
