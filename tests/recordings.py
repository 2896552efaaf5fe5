"""Stored samples of real trials, with which a test of a rule or a verb needs no browser."""

import gzip
import json
import re
import tempfile
from collections import Counter
from pathlib import Path

from ortmem.analysis.verdict.judge import make_record
from ortmem.measure.runner import Runner
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.record import Observed
from ortmem.schema.titles import series_title, title
from ortmem.util.cache import cache_root
from support import ROOT

FOLDER = Path(__file__).parent / "recordings"
_MEASURE = Runner.measure


def read(path):
    """By name: a trial, what was observed of it, and its environment."""
    return json.loads(gzip.decompress(path.read_bytes()))


class Recording:
    """The trials of one test."""

    def __init__(self, test, monkeypatch):
        name = re.sub(r"[^\w.-]+", "-", test.name.removeprefix("test_")).strip("-")
        self._path = FOLDER / test.path.stem.removeprefix("test_") / f"{name}.json.gz"
        self._monkeypatch, self._trials, self._seen = monkeypatch, {}, Counter()

    def replay(self):
        remedy = "Record the test again, with --record."
        assert self._path.exists(), remedy
        self._trials = read(self._path)

        async def measure(_, trial, *__):
            stored = self._trials.get(name := self._name(trial))
            assert stored, f"{name} was not recorded. {remedy}"
            return make_record(trial, Observed.model_validate(stored["observed"]), stored["environment"])

        self._monkeypatch.setattr(Runner, "measure", measure)

    def record(self):
        async def measure(runner, trial, *more):
            name, record = self._name(trial), await _MEASURE(runner, trial, *more)
            self._trials[name] = record.model_dump(
                mode="json", include={"trial", "observed", "environment"}, exclude_defaults=True
            )
            return record

        self._monkeypatch.setattr(Runner, "measure", measure)

    def save(self, temporary):
        text = json.dumps(self._trials, separators=(",", ":"))
        for folder in (temporary, cache_root(), ROOT, Path.home(), tempfile.gettempdir()):
            text = text.replace(f"{folder}/", "")
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.write_bytes(gzip.compress(text.encode(), mtime=0))

    def _name(self, trial):
        """Not its id, which changes with each comment in a workload and each port of an application."""
        name = series_title(trial) if isinstance(trial, AppTrial) else title(trial)
        self._seen[name] += 1
        return f"{name} #{self._seen[name]}"
