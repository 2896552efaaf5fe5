"""Sweeps and bisects of real releases, and the ways to split and continue them."""

import json
import math
import shlex
import shutil

import pytest

import ortmem
from ortmem.jobs import local
from ortmem.util.units import GIB, MIB
from support import PAGES, STORED

QUICK = ["--bundle", "default", "--steps", 4]


@pytest.fixture
def bisect(command, tmp_path):
    def run(*arguments):
        done = command("bisect", *arguments, "--json", "--out", tmp_path)
        return done.returncode, json.loads(done.stdout)

    return run


@pytest.mark.replayed
def test_the_release_that_brought_the_leak(bisect, command, tmp_path, documented):
    status, found = bisect("--good", "1.9.0", "--bad", "1.20.1", *QUICK)
    assert (status, found["good"], found["bad"], found["skipped"]) == (0, "1.13.1", "1.14.0", [])
    assert len(found["results"]) <= math.ceil(math.log2(20)) + 2
    assert shlex.split(found["reproduce"]) == ["ortmem", "run", *map(str, QUICK), "--ort", "1.13.1", "--ort", "1.14.0"]
    documented("versions/bisecting.md", command("report", tmp_path).stdout)


@pytest.mark.replayed
def test_ends_that_both_leak_name_the_fix_and_a_whole_command_that_checks_it(bisect, command, tmp_path):
    given = ["generated:matmul", "--provider", "wasm", "--bundle", "default", "--steps", "4"]
    status, found = bisect(*given, "--good", "1.14.0", "--bad", "1.20.1")
    assert (status, found["both_leak"], found["fixed_in"]) == (2, True, "1.21.0")
    printed = command("report", tmp_path).stdout.splitlines()
    assert (printed[0], found["follow_up"] in printed) == ("Both ends leak: 1.14.0 and 1.20.1", True)
    words = shlex.split(found["follow_up"])
    assert words == ["ortmem", "run", *given, "--ort", "1.20.1", "--ort", "1.21.0"]
    checked = json.loads(command(*words[1:], "--json").stdout)
    assert [result["verdict"] for result in checked["results"]] == ["leak", "clean"]


@pytest.mark.replayed
def test_ends_that_are_both_clean_give_a_whole_command_for_the_versions_between(bisect, command):
    status, found = bisect("--good", "1.21.1", "--bad", "1.21.0", "--scenario", "steady-state", *QUICK)
    words = shlex.split(found["follow_up"])
    assert (status, words[2:]) == (2, ["--scenario", "steady-state", *map(str, QUICK), "--ort", "1.21.0..1.21.1"])
    swept = json.loads(command(*words[1:], "--json").stdout)
    assert [result["ort"] for result in swept["results"]] == ["1.21.0", "1.21.1"]


@pytest.mark.slow
def test_the_release_that_raised_the_limit(bisect):
    status, found = bisect("--good", "1.10.0", "--bad", "1.14.0", "--meter", "wasm_max", "--warmup", 0)
    assert (status, found["good"], found["bad"]) == (0, "1.12.1", "1.13.1")


@pytest.mark.slow
def test_ends_that_do_not_differ(bisect):
    status, found = bisect("--good", "1.12.1", "--bad", "1.13.1", *QUICK)
    assert (status, found["outcome"], found["good"], found["bad"]) == (2, "no-difference", None, None)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "pair"),
    [
        ("--good 1.31.1 --bad 1.18.0 --dev", ("1.21.0", "1.21.0-dev.20250206-d981b153d3")),
        ("--scenario second-session --good 1.22.0 --bad 1.31.1", ("1.24.1", "1.24.2")),
    ],
)
def test_long_bisects(bisect, arguments, pair):
    status, found = bisect(*arguments.split())
    assert (status, (found["good"], found["bad"])) == (0, pair)


@pytest.mark.replayed
def test_shards_merge_into_the_sweep(command, tmp_path):
    for index in (1, 2):
        command("run", "--ort", "1.12.1..1.14.0", *QUICK, "--shard", f"{index}/2", "--out", tmp_path / str(index))
    assert [len(ortmem.load(tmp_path / name).summary) for name in "12"] == [2, 1]
    assert "changes" not in ortmem.load(tmp_path / "1").to_dict()
    assert "Missing: 2/2" in command("report", tmp_path / "1").stderr
    done = command("report", tmp_path / "2", tmp_path / "1", "--json", "--out", tmp_path / "all")
    summary = json.loads(done.stdout)
    assert (done.returncode, summary) == (1, json.loads((tmp_path / "all" / "summary.json").read_text()))
    assert [result["ort"] for result in summary["results"]] == ["1.12.1", "1.13.1", "1.14.0"]
    marked = {(change["kind"], change["after"], change["meter"]) for change in summary["changes"]}
    assert marked >= {("level", "1.13.1", "wasm_max"), ("regression", "1.14.0", None)}


@pytest.mark.replayed
def test_resume_measures_only_what_is_lacking(command, tmp_path):
    first = json.loads(command("run", "--ort", "1.13.1", *QUICK, "--json", "--out", tmp_path).stdout)
    done = command("run", "--ort", "1.12.1..1.14.0", *QUICK, "--resume", "--jobs", 2, "--out", tmp_path)
    assert sorted(line.split()[3] for line in done.stderr.splitlines()) == ["1.12.1:", "1.14.0:"]
    rows = [line.split()[:3] for line in done.stdout.splitlines()]
    assert ["~", "1.13.1", "clean"] in rows
    assert ["!", "1.14.0", "leak"] in rows
    results = ortmem.load(tmp_path)
    assert results.to_dict()["results"][1] == first["results"][0]
    assert len((tmp_path / "samples.csv").read_text().splitlines()) == len(results.samples) + 1


def test_resuming_a_folder_of_the_first_release_measures_nothing(tmp_path):
    folder = shutil.copytree(STORED / "first-release" / "run", tmp_path / "old")
    before = {path.name: path.read_bytes() for path in folder.glob("trials/*.json")}
    with pytest.warns(UserWarning, match="judged by another version of ortmem"):
        results = ortmem.run(ort=["1.13.1", "1.20.1"], steps=4, out=folder, resume=True)
    assert {path.name: path.read_bytes() for path in folder.glob("trials/*.json")} == before
    assert (list(results.summary.verdict), results.exit_status) == (["clean", "leak"], 1)


@pytest.mark.replayed
def test_a_bisect_and_a_night_from_python(tmp_path):
    found = ortmem.bisect(good="1.12.1", bad="1.14.0", steps=4, out=tmp_path / "bisect").to_dict()
    assert (found["good"], found["bad"]) == ("1.13.1", "1.14.0")
    assert found["reproduce"] == "ortmem.run(steps=4, ort=['1.13.1', '1.14.0'])"
    (tmp_path / "n.toml").write_text('ort = "1.13.1..1.14.0"\n[[check]]\nsteps = 4\n')
    night = ortmem.nightly(config=tmp_path / "n.toml", out=tmp_path / "night")
    assert (night.exit_status, [event["after"] for event in night.to_dict()["known"]]) == (0, ["1.14.0"])


def test_jobs_have_their_own_processes_and_a_share_is_no_verdict(measure, monkeypatch):
    monkeypatch.setattr(local, "safe_memory", lambda: 700 * MIB)
    monkeypatch.setattr(local, "_LEAST_PER_JOB", 300 * MIB)
    scenarios = [PAGES / "dying.mjs", PAGES / "noisy.mjs"]
    large, small = measure(scenario=scenarios, params={"how": "spike"}, steps=5, jobs=2)
    assert (large["verdict"], small["verdict"]) == ("clean", "clean")
    assert large["peak"]["renderer_rss"] > 350 * MIB > small["peak"]["renderer_rss"]
    assert (large["environment"]["max_memory"] > GIB, small["environment"]["max_memory"]) == (True, 350 * MIB)
