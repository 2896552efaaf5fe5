"""A kill or a full disk in the middle of a write, in a real process."""

import csv
import json
import random
import subprocess
import sys
import time

import pytest

import ortmem
from ortmem.jobs.session import writing
from ortmem.util import cache
from support import STORED, posix_only

pytestmark = [posix_only, pytest.mark.starts_programs]

# Resumes a folder and adds a trial and a cache entry for ever, printing the number of each once it has them.
# The second argument is the size that no file may pass, as when the disk is full.
WRITER = f"""
import itertools, pathlib, resource, sys
from ortmem.util import cache
from ortmem.storage import store
from ortmem import OrtmemError

record = store.read(pathlib.Path({str(STORED / "format-1")!r})).records[0]
record = record.model_copy(update={{"observed": record.observed.model_copy(update={{"details": []}})}})
resource.setrlimit(resource.RLIMIT_FSIZE, (int(sys.argv[2]),) * 2)
from ortmem.schema.run import Run

def fill(staging):
    for name in "abc":
        (staging / name).write_bytes(bytes(5000))

try:
    with store.Store.create(sys.argv[1], Run(), lambda _: "", resume=True) as stored:
        for number in itertools.count(len(stored.records)):
            cache.ensure("models", str(number % 3), fill, valid=lambda _: False)
            stored.add(record.model_copy(update={{"id": str(number), "order": number}}))
            print(number, flush=True)
            stored.conclude({{}})
except OrtmemError as error:
    sys.exit(str(error))
"""


def writer(folder, room=2**30):
    command = [sys.executable, "-c", WRITER, folder, str(room)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def assert_whole(folder, told):
    results = ortmem.load(folder)
    assert set(told) <= set(results.summary.trial)
    summarised = json.loads((folder / "summary.json").read_text())["results"]
    assert {result["trial"] for result in summarised} <= set(results.summary.trial)
    with (folder / "samples.csv").open(newline="") as file:
        assert (len(list(csv.reader(file))) - 1) % (len(results.samples) / len(results.summary)) == 0
    assert {entry.size for entry in cache.entries()} == {15_000}


def test_a_kill_at_any_moment_loses_no_trial_and_leaves_no_half_entry(tmp_path, empty_cache):
    moments, told = random.Random(0), []
    for _ in range(6):
        with writer(tmp_path / "out") as process:
            told.append(process.stdout.readline().strip())
            time.sleep(moments.uniform(0, 0.03))
            process.kill()
            told += process.stdout.read().split()
        assert_whole(tmp_path / "out", told)


def test_a_full_disk_loses_no_trial_and_leaves_no_half_entry(tmp_path, empty_cache):
    told = []
    for room, words in ((200_000, "--resume"), (8000, "leak"), (1000, "Cannot write to the cache")):
        with writer(tmp_path / "out", room) as process:
            printed, complaint = process.communicate()
        told += printed.split()
        assert (words in complaint, "Traceback" in complaint) == (True, False)
        assert_whole(tmp_path / "out", told)
        assert not list(tmp_path.rglob("*.partial"))
    assert told


def test_resuming_clears_away_what_a_kill_left(tmp_path):
    (tmp_path / "trials").mkdir()
    for name in (".samples.csv.0123abcd.partial", "trials/.a.json.0123abcd.partial", ".mine.partial"):
        (tmp_path / name).touch()
    with writing(tmp_path, "run", None, resume=True):
        assert [path.name for path in tmp_path.rglob("*.partial")] == [".mine.partial"]
