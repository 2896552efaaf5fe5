import csv
import json
import os

import pytest

import ortmem
from ortmem import InputError, UnavailableError
from ortmem.jobs.session import writing
from ortmem.schema.record import Observed, Sample
from ortmem.storage.store import read
from support import STORED, posix_only


def test_records_come_back_whole_and_in_order(tmp_path, make_record):
    records = [make_record(order, version=f"1.{20 + order}.0") for order in range(3)]
    with writing(tmp_path, "run", None) as store:
        for index in (0, 2, 1):
            store.add(records[index], {"heap.bin": b"map"})
    loaded = ortmem.load(tmp_path)
    assert loaded.to_dict() == json.loads((tmp_path / "summary.json").read_text())
    assert list(loaded.summary.ort) == ["1.20.0", "1.21.0", "1.22.0"]
    written, derived = (tmp_path / "samples.csv").read_text(), loaded.samples.to_csv(index=False)
    assert sorted(written.splitlines()) == sorted(derived.splitlines())
    assert (tmp_path / "trials" / records[0].id / "heap.bin").read_bytes() == b"map"


def test_results_of_format_1_open():
    results = ortmem.load(STORED / "format-1")
    written = json.loads((STORED / "format-1" / "summary.json").read_text())["results"]
    for before, now in zip(written, results.to_dict()["results"], strict=True):
        assert before.pop("environment").items() <= now["environment"].items()
        assert before.items() <= now.items()
    assert len(results.samples) == len((STORED / "format-1" / "samples.csv").read_text().splitlines()) - 1


def test_a_stored_trial_keeps_its_id():
    for record in read(STORED / "format-1").records:
        assert record.trial.id == record.id


def test_an_id_follows_content_and_not_place(make_trial):
    trial = make_trial()

    def with_file(**change):
        return make_trial(model=trial.model.model_copy(update={"file": trial.model.file.model_copy(update=change)}))

    assert with_file(path="elsewhere").id == trial.id
    assert len({trial.id, with_file(sha256="1" * 64).id, make_trial(threads=2).id, make_trial("1.9.0").id}) == 4


def test_a_folder_is_not_shared_or_overwritten(tmp_path, make_record):
    with writing(tmp_path, "run", None) as store:
        with pytest.raises(InputError, match="Another ortmem"), writing(tmp_path, "run", None):
            pass
        store.add(make_record())
    with pytest.raises(InputError, match="holds results already"), writing(tmp_path, "run", None):
        pass


def test_default_folders_are_new_each_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with writing(None, "run", None) as first, writing(None, "run", None) as second:
        assert first.folder != second.folder
    assert list((tmp_path / "reports").iterdir()) == []


def test_a_full_disk_leaves_earlier_results_whole(tmp_path, make_record, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    with writing(tmp_path, "run", None) as store:
        store.add(make_record())
        before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
        monkeypatch.setattr(os, "fsync", full)
        with pytest.raises(UnavailableError, match="No space left"):
            store.add(make_record(1, version="1.9.0"))
        assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before
        monkeypatch.undo()


def test_names_cannot_run_as_formulas(tmp_path, make_record):
    sample = Sample(step=-1, phase='=cmd("a,b")\n', time=0, values={"page": {"js_heap": 1}})
    with writing(tmp_path, "run", None) as store:
        store.add(make_record(observed=Observed(samples=[sample]), scenario="@x"))
    with (tmp_path / "samples.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["phase"], row["scenario"], row["step"]) == ('\'=cmd("a,b")\n', "'@x", "-1")


@pytest.mark.parametrize(("content", "words"), [('{"format": 99}', "later ortmem"), ('{"form', "damaged")])
def test_a_record_that_cannot_be_read_is_named(tmp_path, content, words):
    (tmp_path / "trials").mkdir()
    (tmp_path / "trials" / "a.json").write_text(content)
    with pytest.raises(InputError, match=words):
        ortmem.load(tmp_path)


@posix_only
def test_whoever_waited_for_the_lock_keeps_the_next_writer_out(tmp_path, make_record):
    import fcntl

    with writing(tmp_path, "run", None) as store:
        store.add(make_record())
        waiting = (tmp_path / ".lock").open()
    with waiting:
        fcntl.flock(waiting, fcntl.LOCK_EX | fcntl.LOCK_NB)
        with pytest.raises(InputError, match="Another ortmem"), writing(tmp_path, "run", None, resume=True):
            pass


@pytest.mark.parametrize(
    ("kept", "status", "words"), [(0, 2, "has lost its trials: trials/"), (1, 125, "1 of 2 trials")]
)
def test_a_folder_that_has_lost_trials_says_which(command, tmp_path, make_record, kept, status, words):
    with writing(tmp_path / "out", "run", None) as written:
        for version in ("1.21.0", "1.22.0"):
            written.add(make_record(version=version))
    lost = sorted((tmp_path / "out" / "trials").iterdir())[kept:]
    for file in lost:
        file.unlink()
    done = command("report", "out")
    assert (done.returncode, words in done.stderr, lost[0].name in done.stderr) == (status, True, True)
