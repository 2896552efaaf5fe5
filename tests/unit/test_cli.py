"""What the command line does before it starts a browser."""

import json
import subprocess
import sys
import tomllib

import pytest

from ortmem.cli.options import fill_bare_flags
from support import ROOT


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["gone.onnx"], "gone.onnx does not exist"),
        (["hf:only-a-name"], "Write hf:OWNER/REPO/PATH"),
        (["--scenario", "cylce"], 'Did you mean "cycle"'),
        (["--scenario", "gone.toml"], "Cannot read gone.toml"),
        (["--provider", "gpu"], 'Unknown provider "gpu"'),
        (["--ort", "./gone"], "no ort-web tarball or folder"),
        (["--ort", "newest"], "not a version of ort-web"),
        (["--input", "X=1"], 'Did you mean "x"'),
        (["--dim", "batch"], "not of the form --dim NAME=N"),
        (["--shape", "x=1,many"], "is no size for an axis of x"),
        (["--steps", "0"], "steps"),
        (["--budget", "wasm=1g"], 'Unknown meter "wasm"'),
        (["--max-memory", "512"], "Add a unit"),
        (["--param", "from=bytes"], 'no parameter "from"'),
        (["--browser", "gone"], "not an executable file"),
        (["--shard", "3/2"], "is not I/N"),
        (["--shard", "1/" + "9" * 5000], "N up to 10,000"),
        (["--input", "x=" + "[" * 100_000], "is no value"),
        (["--jobs", "0"], "--jobs must be"),
        (["--resume", "--ort", "1.13.1"], "add --out"),
        (["--cdn=example"], "must start with http"),
        (["\x1b[2Jgone.onnx"], "\ufffd[2Jgone.onnx"),
    ],
)
def test_bad_input_exits_2_with_the_cause(arguments, words, tmp_path, command):
    done = command("run", "--json", *arguments)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert words in done.stderr


@pytest.mark.parametrize(
    ("typed", "parsed"),
    [
        (["--cdn"], ["--cdn=default"]),
        (["--cdn", "m.onnx"], ["--cdn=default", "m.onnx"]),
        (["--cdn", "https://host/m.onnx"], ["--cdn=default", "https://host/m.onnx"]),
        (["--cdn", "https://host/npm"], ["--cdn", "https://host/npm"]),
    ],
)
def test_the_cdns_address_is_optional(typed, parsed):
    assert fill_bare_flags(typed) == parsed


def test_help_imports_nothing_heavy():
    script = "import sys, ortmem.cli; print({'pandas', 'playwright', 'pydantic', 'aiohttp', 'onnx'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_the_command_needs_neither_pandas_nor_onnx_nor_pytest():
    imports = "import sys, ortmem.cli.verbs, ortmem.verbs.run.workflow, ortmem.jobs.watch_service"
    script = f"{imports}; print({{'pandas', 'onnx', 'pytest'}} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert [name for name in project["dependencies"] if name.startswith("pytest")] == []


def test_a_report_needs_no_browser():
    modules = "ortmem.render.html, ortmem.render.markdown, ortmem.render.terminal, ortmem.verbs.nightly.view"
    script = f"import sys, {modules}, ortmem.views.folder; print('playwright' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_scenarios_are_listed(
    command,
):
    assert "never-released" in command("scenarios").stdout
    assert "cycle" in [entry["name"] for entry in json.loads(command("scenarios", "--json").stdout)["scenarios"]]
