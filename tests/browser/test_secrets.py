"""A marker is planted wherever a secret could be, and looked for in all that each verb writes."""

import json
import shlex
import shutil
import subprocess

import pytest

import ortmem
from ortmem.inputs.models import generated
from support import PAGES, serving

MARKER = "S3CRET"
BUILD = ["--build", f"B={MARKER}Assigned node build.mjs"]
FILL = ["--fill", "#first", f"{MARKER}Typed {{step}}", "--fill", "#second", "{env:TYPED}"]
STEP = [*FILL, "--click", "#go", "--steps", 3]
BRIEFLY = ["--warmup", 1, "--ignore-error", "401|gone"]


def files_with(text, *places):
    files = [file for place in places for file in (place, *place.rglob("*")) if file.is_file()]
    assert files
    return [file.name for file in files if text.lower().encode() in file.read_bytes().lower()]


def commit(project, size):
    (project / "size.txt").write_text(str(size))
    identity = ["-c", "user.name=ortmem", "-c", "user.email=tests@example.invalid"]
    for words in (["init", "--quiet"], ["add", "--all"], ["commit", "--quiet", "--message", f"Keep {size}"]):
        subprocess.run(["git", *identity, *words], check=True)


@pytest.fixture
def project(command, tmp_path, monkeypatch):
    folder = shutil.copytree(PAGES / "secrets", tmp_path / "project")
    (folder / ".env").write_text(f"C={MARKER}InAFile\n")
    (folder / ".gitignore").write_text(".env\ndist\n")
    monkeypatch.chdir(folder)
    monkeypatch.setenv("A", f"{MARKER}Exported")
    monkeypatch.setenv("TYPED", f"{MARKER}FromAVariable")
    commit(folder, 0)
    commit(folder, 65536)
    return folder


def test_no_verb_stores_or_prints_a_secret(project, command, tmp_path, monkeypatch):
    out, printed = tmp_path / "out", {}

    def run(name, status, *words):
        done = command(*words, "--verbose", *([] if words[0] == "init" else ["--out", out / name]))
        printed[name] = done.stdout + done.stderr
        assert done.returncode == status, printed[name]
        return done.stdout

    (result,) = json.loads(run("app", 1, "app", "dist", *BUILD, *STEP, "--json"))["results"]
    # The places are still quoted, so that the search below could have found the marker in them.
    assert {"main.js#accounts.history", "dom:ul"} <= {cause["id"] for cause in result["causes"]}
    assert 'history.push(["***", "***", "***", new' in " ".join(result["findings"])
    assert files_with("401 from https://api.example.test/v1 for ***,***, ***, *** and ***", out)
    run("failed-build", 125, "app", "dist", "--build", f"{BUILD[1]} fail", *STEP)
    assert "Cannot log in with ***, *** or ***" in printed["failed-build"]
    run("compare", 1, "compare", out / "app", out / "app")
    run("report", 1, "report", out / "app", out / "failed-build", "--markdown")
    run("bisect", 0, "bisect", "--app", "dist", "--good", "HEAD~", "--bad", "HEAD", *BUILD, *STEP, *BRIEFLY,
        "--meter", "array_buffers", "--no-explain")  # fmt: skip

    subprocess.run(BUILD[1].replace(MARKER, "public"), shell=True, check=True)
    with serving(project / "dist") as url:
        address = f"{url.replace('//', f'//me:{MARKER}Password@')}?token={MARKER}Token#{MARKER}Route"
        run("profile", 0, "profile", address, *STEP, *BRIEFLY, "--meter", "listeners")
        run("question", 2, "app", address, *FILL, "--click", "#ask")
        assert 'confirm("Send ***,***?")' in printed["question"]
        (tmp_path / "act.py").write_text(
            f"def step(page):\n    page.fill('#first', '{MARKER}Act')\n    page.click('#ask')"
        )
        run("action", 2, "app", url, "--action", tmp_path / "act.py")
        shutil.copy(generated.path("matmul"), project / "dist" / "m.onnx")
        model, missing = (address.replace("?", f"{name}.onnx?") for name in ("m", "gone"))
        run("run", 125, "run", model, "--ort", "1.31.1", "--warmup", 1, "--steps", 1, "--no-explain")
        run("advise", 2, "advise", missing)
        run("fit", 2, "fit", missing, "--grow", "n")
        (tmp_path / "night.toml").write_text(f'[[check]]\nmodel = "{missing}"')
        run("nightly", 2, "nightly", "--config", tmp_path / "night.toml")

    run("init", 0, "init", "dist", *BUILD, *STEP, *BRIEFLY, "--meter", "listeners")
    monkeypatch.setenv("B", f"{MARKER}Assigned")
    monkeypatch.setenv("ORTMEM_TEXT_FIRST", FILL[2])
    with (project / "ortmem.toml").open("a") as file:
        file.write("explain = false\n")
    run("check", 0, "check")
    assert "[1/1]" not in command("check", "--resume", "--out", out / "check").stderr
    stored = json.loads((out / "app" / "run.json").read_text())["command"]
    again = command(*shlex.split(stored)[1:], "--resume", "--out", out / "app")
    assert (again.returncode, "[1/1]" in again.stderr) == (1, False)

    assert [name for name, text in printed.items() if MARKER.lower() in text.lower()] == []
    assert files_with(MARKER, out, project / "ortmem.toml") == []


@pytest.mark.slow
def test_nor_does_a_verb_that_measures_a_model_from_an_address(command, tmp_path):
    with serving(tmp_path, {"/m.onnx": generated.path("matmul").read_bytes()}) as url:
        model = f"{url.replace('//', f'//me:{MARKER}Password@')}m.onnx?token={MARKER}Token#{MARKER}Route"
        (tmp_path / "night.toml").write_text(f'ort = "1.21.0..1.22.0"\n[[check]]\nmodel = "{model}"\nsteps = 3')
        for name, words in {
            "run": [model, "--ort", "1.22.0", "--steps", 3, "--export", tmp_path / "out" / "export"],
            "advise": [model, "--ort", "1.22.0", "--try", "external-data"],
            "nightly": ["--config", tmp_path / "night.toml"],
        }.items():
            done = command(name, *words, "--verbose", "--out", tmp_path / "out" / name)
            assert (tmp_path / "out" / name / "summary.json").is_file(), done.stderr
            assert MARKER not in done.stdout + done.stderr
    assert files_with(MARKER, tmp_path / "out", tmp_path / "history") == []


def test_a_fixture_keeps_the_environment_and_queries_out_of_its_report(memory, page, monkeypatch, tmp_path_factory):
    monkeypatch.setenv("LOGIN", f"{MARKER}Login")
    page.goto(f"data:text/html,<button onclick=\"throw Error('{MARKER}Login, http://a/?b={MARKER}')\">Go</button>")
    with pytest.raises(AssertionError, match=r"Error: \*\*\*, http://a/") as failure:
        memory.assert_no_leak(lambda: page.click("button"), warmup=0, steps=1, explain=False)
    folder = tmp_path_factory.getbasetemp() / str(failure.value).rpartition("Report: ")[2]
    assert (MARKER in str(failure.value), files_with(MARKER, folder.parent)) == (False, [])


@pytest.mark.parametrize("is_asked", [False, True])
def test_text_from_a_wasm_heap_is_stored_only_on_request(tmp_path, is_asked):
    ortmem.run(ort="1.20.1", warmup=2, steps=4, explain=False, heap_text=is_asked, out=tmp_path)
    assert bool(files_with("ai.onnx.contrib", tmp_path)) == is_asked
