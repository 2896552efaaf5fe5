import re

import pytest

from ortmem.inputs.settings import Settings
from ortmem.util.errors import InputError
from support import ROOT

URL = "http://127.0.0.1:1/"


@pytest.mark.parametrize(
    ("address", "given", "words"),
    [
        ("localhost:5173", {}, "must start with http://"),
        (".", {}, "has no index.html"),
        (__file__, {}, "is not a page"),
        (URL, {"clicks": ["a"], "duration": 5}, "--duration is for watching"),
        (URL, {"duration": float("nan")}, "--duration must be"),
        (URL, {"isolate": True}, "own server decides"),
        (URL, {"meters": ["wasm_size"]}, "Unknown leak meter"),
    ],
)
def test_bad_flags(address, given, words):
    with pytest.raises(InputError, match=words):
        Job(address, Settings(), **given)


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("\ndef step(page:\n", "act.py, line 2: SyntaxError"),
        ("\n\nimport nothing_of_the_kind\n", "act.py, line 3: ModuleNotFoundError"),
        ("def setup(page): pass", "has no step"),
        ("def step(): pass", "must take one argument"),
        ("def step(page): pass\nasync def setup(page): pass", "mixes def and async def"),
        ("def step(page): pass".encode("utf-16"), "saved as UTF-16"),
    ],
)
def test_a_bad_action(tmp_path, monkeypatch, source, words):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "act.py").write_bytes(source.encode() if isinstance(source, str) else source)
    with pytest.raises(InputError, match=words):
        Job(URL, Settings(), action=tmp_path / "act.py")


def test_the_manual_teaches_no_call_that_returns_a_handle():
    for file in (ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*.py")):
        assert not re.search(r"\.(wait_for_selector|query_selector|evaluate_handle)\(", file.read_text("utf-8")), file
