"""What the first release's manual showed and what it wrote, against today's."""

import csv
import inspect
import json
import shutil

import pytest
import typer

import ortmem
from ortmem import cli
from ortmem.storage import store
from ortmem.verbs.nightly.history import History
from support import STORED

FIRST = STORED / "first-release"
INTERFACE = json.loads((FIRST / "interface.json").read_text())
STATUSES = {"run": 1, "native": 0, "bisect": 0, "profile": 125, "advise": 0, "app": 1, "night": 0, "interrupted": 130}


def assert_holds_all_of(now, before, path=""):
    """Later releases may add keys, and nothing else."""
    if isinstance(before, dict):
        for key, value in before.items():
            assert_holds_all_of(now[key], value, f"{path}.{key}")
    elif isinstance(before, list) and path.endswith(("results", "variants", "path")):
        for each_now, each_before in zip(now, before, strict=True):
            assert_holds_all_of(each_now, each_before, path + "[]")
    else:
        assert now == before, path


@pytest.mark.parametrize(("verb", "flags"), INTERFACE["flags"].items())
def test_every_documented_flag_is_there(verb, flags):
    command = typer.main.get_command(cli.program)
    for word in verb.split():
        command = command.commands[word]
    assert set(flags.split()) <= {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}


@pytest.mark.parametrize(("name", "members"), INTERFACE["api"].items())
def test_every_name_and_argument_is_there(name, members):
    found = getattr(ortmem, name)
    assert name in ortmem.__all__
    if inspect.isfunction(found):
        parameters = list(inspect.signature(found).parameters)
        assert (parameters[0], set(members.split()) - set(parameters)) == (members.split()[0], set())
    else:
        assert set(members.split()) <= set(dir(found))


@pytest.mark.parametrize(("name", "status"), STATUSES.items())
def test_a_folder_opens_whole(command, tmp_path, name, status):
    folder = shutil.copytree(FIRST / name, tmp_path / "old")
    results = ortmem.load(folder)
    assert_holds_all_of(results.to_dict(), json.loads((folder / "summary.json").read_text()))
    with (folder / "samples.csv").open(newline="") as file:
        assert [int(row["value"]) for row in csv.DictReader(file)] == list(results.samples.value)
    assert (name == "profile") == (len(results.stacks) > 0)
    for flags in ([], ["--markdown"], ["--out", "copy"]):
        assert command("report", folder, *flags).returncode == status
    assert ortmem.load(tmp_path / "copy").to_dict() == results.to_dict()
    assert "<h1>" in (folder / "report.html").read_text()


@pytest.mark.parametrize("name", ["run", "native", "bisect", "profile", "advise"])
def test_a_trial_keeps_its_id(name):
    assert all(record.trial.id == record.id for record in store.read(FIRST / name).records)


def test_a_nightly_history_opens():
    (check,) = History(FIRST / "history", "any").state.checks.values()
    history, records = History(FIRST / "history", check.conditions), store.read(FIRST / "night").records
    assert [(event.kind, event.after) for event in check.events if event.kind != "level"] == [("regression", "1.14.0")]
    assert [history.get(record.trial).result for record in records] == [record.result for record in records]


def test_a_saved_live_run_opens(command):
    (now,) = json.loads(command("report", FIRST / "live.json", "--json").stdout)["results"]
    (before,) = json.loads((FIRST / "live-summary.json").read_text())["results"]
    assert before.keys() <= now.keys()
    for key in ("verdict", "leaks", "peak", "final", "steps", "wasm_max"):
        assert now[key] == before[key]


@pytest.mark.parametrize("name", ["app", "compare"])
def test_findings_that_have_no_words_today_keep_theirs_and_their_data(command, tmp_path, name):
    folder = shutil.copytree(STORED / "rules-6" / name, tmp_path / "old")
    results = ortmem.load(folder)
    assert_holds_all_of(results.to_dict(), json.loads((folder / "summary.json").read_text()))
    assert command("report", folder, "--out", "copy").returncode == 0
    assert ortmem.load(tmp_path / "copy").to_dict() == results.to_dict()
    assert all(record.trial.id == record.id for record in store.read(folder).records)
