"""Counts the creates and runs that `web/probe/model-calls.js` reports, and finds failures without a recovery."""

from collections import Counter
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from ortmem.inputs.scripts import SERVED
from ortmem.measure.targets.application.inventory import Downloads, unnamed_model
from ortmem.schema.app_trial import Incident, ModelCount
from ortmem.schema.record import BEFORE_STEPS, PAGE
from ortmem.util.text import Json, shortened

_LONGEST_ERROR = 400
_PARTS_OF_A_LONG_NAME = 3
"""Enough for `all-MiniLM-L6-v2/onnx/model.onnx`."""


@dataclass
class _Failure:
    incident: Incident
    failed_steps: int = 0
    working_steps: int = 0
    """The steps since the first failure in which a model call succeeded and no failure was left."""


class ModelCalls:
    """A page has recovered from a failure if that model also ran in the step, or a fallback model ran after it."""

    def __init__(self, downloads: Downloads) -> None:
        self._downloads = downloads
        self._names: dict[str, str] = {}
        self.has_heard = False
        self.last_run = 0.0
        """When a model last ran to its end, in any realm."""
        self._runs: Counter[tuple[str, str]] = Counter()
        self._failed_runs: Counter[tuple[str, str]] = Counter()
        """`_runs` and `_failed_runs` count the current step's runs, by model and source."""
        self._succeeded: set[tuple[str, str]] = set()
        """The calls that succeeded in this step, each with its model."""
        self._unmended: dict[tuple[str, str], Incident] = {}
        self._failure: _Failure | None = None

    def add(self, source: str, event: Json, step: int) -> None:
        self.has_heard, call, model = True, event["call"], self._name_of(event)
        if call == "run":
            self._runs[model, source] += 1
            self._failed_runs[model, source] += "error" in event
        if "error" not in event:
            self._succeeded.add((call, model))
            self.last_run = max(self.last_run, event["at"]) if call == "run" else self.last_run
            # A successful create only makes up for a failed create, and not for a failed run.
            self._unmended = {key: each for key, each in self._unmended.items() if (call, key[0]) == ("create", "run")}
        elif (call, model) not in self._succeeded:
            error = shortened(" ".join(event["error"].split()), _LONGEST_ERROR)
            text = f"ort could not {'run' if call == 'run' else 'load'} {model}: {error}"
            incident = Incident(kind="model", text=text, step=step, source=None if source == PAGE else source)
            self._unmended.setdefault((call, model), incident)

    @property
    def unmended(self) -> list[Incident]:
        """The failures in this step so far from which the page has not recovered."""
        return list(self._unmended.values())

    @property
    def incidents(self) -> list[Incident]:
        """The first failure without a recovery.

        It is excused while working steps since then are as many as failed steps.
        """
        if not (failure := self._failure):
            return self.unmended[:1]
        is_rare = failure.working_steps >= failure.failed_steps + bool(self._unmended)
        return [failure.incident.replace(count=failure.failed_steps, excuse="other-steps-ran" if is_rare else None)]

    def end_step(self) -> list[ModelCount]:
        """End a step or the set-up, and return its counts of runs."""
        if self._unmended:
            self._failure = self._failure or _Failure(self.unmended[0])
            self._failure.failed_steps += 1
        elif self._failure and self._succeeded:
            self._failure.working_steps += 1
        counts = [
            ModelCount(model=model, source=source, runs=runs, failed=self._failed_runs[model, source])
            for (model, source), runs in self._runs.items()
        ]
        self._runs, self._failed_runs, self._succeeded, self._unmended = Counter(), Counter(), set(), {}
        return counts

    def restart(self) -> None:
        """Start a new series of steps in the same page. A failure from before the steps is kept."""
        if self._failure and self._failure.incident.step != BEFORE_STEPS:
            self._failure = None

    def forget_document(self) -> None:
        self._failure, self._unmended = None, {}

    def _name_of(self, event: Json) -> str:
        """Name a model after its file, with its folders if another model has the same file name."""
        size = event.get("bytes")
        url = event.get("url") or (self._downloads.url_of(size) if size else None)
        if not (url and url.startswith(SERVED)):
            return unnamed_model(size) if size else "a model"
        if (path := unquote(urlsplit(url).path)) not in self._names:
            short, long = ("/".join(path.strip("/").split("/")[-parts:]) for parts in (1, _PARTS_OF_A_LONG_NAME))
            self._names[path] = (long if short in self._names.values() else short) or "a model"
        return self._names[path]
