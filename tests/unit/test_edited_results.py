"""Stored files that somebody edited: each is read, or refused as bad input."""

import copy
import json
import random
import shutil

import pytest

from support import STORED

GONE = object()
EDITS = [GONE, None, "x", "../x", -1, 0, 10**30, [], {}, {"x": 1}, ["x"], float("nan")]


def places(value, path=()):
    """Every place in a JSON value, with only the ends of long lists."""
    if isinstance(value, dict | list):
        keys = value if isinstance(value, dict) else sorted({0, len(value) - 1} if value else ())
        for key in keys:
            yield (*path, key)
            yield from places(value[key], (*path, key))


def edited(document, path, edit):
    document = parent = copy.deepcopy(document)
    for key in path[:-1]:
        parent = parent[key]
    if edit is GONE:
        del parent[path[-1]]
    else:
        parent[path[-1]] = edit
    return document


@pytest.mark.parametrize("name", ["run", "bisect", "profile", "advise", "app", "night"])
def test_no_edit_ends_as_a_bug(command, tmp_path, name):
    folder = shutil.copytree(STORED / "first-release" / name, tmp_path / "out")
    files = [folder / "run.json", *sorted(folder.glob("trials/**/*.json"))]
    choices, statuses = random.Random(0), set()
    for _ in range(10):
        file = choices.choice(files)
        original = file.read_text()
        path, edit = choices.choice(list(places(json.loads(original)))), choices.choice(EDITS)
        file.write_text(json.dumps(edited(json.loads(original), path, edit)))
        done = command("report", folder)
        assert "Traceback" not in done.stderr, (file.name, path, edit, done.stderr)
        statuses.add(done.returncode)
        file.write_text(original)
    assert 2 in statuses


@pytest.mark.parametrize(
    ("path", "edit"),
    [(("result", "leaks"), {"wasm_leak": 5}), (("observed", "samples"), []), (("result", "verdict"), "fine")],
)
def test_an_edit_that_breaks_a_record_names_the_file(command, tmp_path, path, edit):
    file = shutil.copytree(STORED / "format-1", tmp_path / "out") / "trials" / "ec34bf05731ec435.json"
    file.write_text(json.dumps(edited(json.loads(file.read_text()), path, edit)))
    done = command("report", "out")
    assert (done.returncode, f"{file.name} is damaged" in done.stderr) == (2, True), done.stderr
