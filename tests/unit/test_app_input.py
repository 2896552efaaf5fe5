import re

import pytest

import ortmem
from ortmem.inputs.application import app_trial
from ortmem.inputs.options import Actions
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
        (URL, {"click": ["a"], "duration": 5}, "--duration is for watching"),
        (URL, {"duration": float("nan")}, "--duration must be"),
        (URL, {"isolate": True}, "own server decides"),
    ],
)
def test_bad_flags(address, given, words):
    with pytest.raises(InputError, match=words):
        app_trial(address, Settings(), Actions(**given))


def test_a_meter_that_cannot_leak():
    with pytest.raises(InputError, match="Unknown leak meter"):
        app_trial(URL, Settings(), Actions(), ["wasm_size"])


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
        ortmem.app(URL, action=tmp_path / "act.py", out=tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_manual_teaches_no_call_that_returns_a_handle():
    for file in (ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.py")):
        assert not re.search(r"\.(wait_for_selector|query_selector|evaluate_handle)\(", file.read_text("utf-8")), file


def test_an_application_is_named_by_its_content_and_not_its_place(tmp_path):
    def trial(folder, script, **given):
        (tmp_path / folder).mkdir(exist_ok=True)
        (tmp_path / folder / "index.html").write_text("<script src=app.js></script>")
        (tmp_path / folder / "app.js").write_text(script)
        return app_trial(str(tmp_path / folder), Settings(), Actions(**given))

    first = trial("main", "1")
    assert trial("copy", "1").id == first.id
    assert len({first.id, trial("main", "2").id, trial("main", "1", click=["#go"]).id}) == 3
    assert (first.is_fully_identified, app_trial(URL, Settings(), Actions()).is_fully_identified) == (True, False)


def test_a_storage_state_that_is_nested_too_deeply(command, tmp_path):
    (tmp_path / "login.json").write_text("[" * 200_000)
    done = command("app", URL, "--storage-state", "login.json")
    assert (done.returncode, "nested too deeply" in done.stderr) == (2, True)
