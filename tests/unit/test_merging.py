"""Merged folders, folders that lack trials, and titles."""

import json

import pytest

import ortmem
from ortmem import UnavailableError
from ortmem.jobs.session import writing
from ortmem.schema.refs import FileRef, ModelRef

LEAK = {"wasm_live": lambda step: 4_000_000 + 500 * step}


def save(folder, *records):
    with writing(folder, "run", None) as store:
        for record in records:
            store.add(record, {"note.txt": folder.name.encode()})


def test_two_measurements_of_one_trial_are_both_kept(command, tmp_path, make_record, make_observed):
    save(tmp_path / "main", make_record())
    save(tmp_path / "pr", make_record(observed=make_observed(meters=LEAK)))
    done = command("report", "main", "pr", "main", "--out", "both")
    results = ortmem.load(tmp_path / "both").to_dict()["results"]
    assert (done.returncode, [result["verdict"] for result in results]) == (1, ["clean", "leak"])
    notes = [(tmp_path / "both" / "trials" / result["trial"] / "note.txt").read_text() for result in results]
    assert notes == ["main", "pr"]
    views = (done.stdout, command("report", "both", "--markdown").stdout, (tmp_path / "both/report.html").read_text())
    for view in views:
        assert "s on 1.31.1 (from main)" in view
        assert "s on 1.31.1 (from pr)" in view
    again = command("report", "both", "pr", "--json", "--out", "again")
    assert json.loads(again.stdout)["results"] == results


def test_titles_say_what_differs(command, tmp_path, make_record):
    def model(name, digit):
        return ModelRef(name=name, file=FileRef(path=name, sha256=digit * 64, size=1))

    save(
        tmp_path / "out",
        make_record(0, model=model("x/a.onnx", "1")),
        make_record(1, model=model("y/b.onnx", "2")),
        make_record(2, scenario="t", model=model("a.onnx", "1"), options={"enableMemPattern": True}),
        make_record(3, scenario="t", model=model("a.onnx", "1")),
        make_record(4, scenario="u", model=model("a.onnx", "1")),
        make_record(5, scenario="u", model=model("a.onnx", "2")),
    )
    lines = command("report", "out", "--verbose").stdout.splitlines()
    assert [line.removesuffix(": clean") for line in dict.fromkeys(lines) if line.endswith(": clean")] == [
        "s on 1.31.1 (a.onnx)",
        "s on 1.31.1 (b.onnx)",
        "t on 1.31.1 (enableMemPattern=true)",
        "t on 1.31.1",
        "u on 1.31.1 (model 1111111)",
        "u on 1.31.1 (model 2222222)",
    ]


@pytest.mark.parametrize(("error", "status"), [(KeyboardInterrupt(), 130), (UnavailableError("No browser."), 125)])
def test_a_command_that_ends_early_says_so_in_every_view(command, tmp_path, make_record, error, status):
    def end_early():
        with writing(tmp_path / "out", "run", None) as store:
            store.add(make_record())
            raise error

    with pytest.raises(type(error)):
        end_early()
    assert "<h1>Incomplete: " in (tmp_path / "out" / "report.html").read_text()
    save(tmp_path / "other", make_record(version="1.9.0"))
    for flags in ([], ["--markdown"], ["--json"], ["--exit-zero"], ["other", "--out", "merged"]):
        done = command("report", "out", *flags)
        assert (done.returncode, "These results are incomplete" in done.stdout + done.stderr) == (status, True)
    assert ortmem.load(tmp_path / "merged").to_dict()["unfinished"]["exit_status"] == status
    with writing(tmp_path / "out", "run", None, resume=True):
        pass
    assert command("report", "out").returncode == 0


def test_a_folder_is_incomplete_while_it_is_written_so_that_a_kill_leaves_it_so(tmp_path, make_record):
    with writing(tmp_path, "run", None) as store:
        store.add(make_record())
        assert ortmem.load(tmp_path).exit_status == 130
    assert ortmem.load(tmp_path).exit_status == 0


def test_a_merge_that_lacks_a_shard_is_not_clean(command, tmp_path, make_record):
    for index in (1, 3):
        with writing(tmp_path / str(index), "run", None) as store:
            store.describe(shard={"index": index, "count": 3, "of": "one run"})
            store.add(make_record(index, version=f"1.2{index}.0"))
    done = command("report", 1, 3, "--json")
    assert (done.returncode, "changes" in json.loads(done.stdout)) == (125, False)
    assert "these shards were not merged: 2/3" in done.stderr
