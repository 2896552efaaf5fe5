"""Keeps the log of an application's steps."""

import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from ortmem.inputs.scripts import STACK_LINE, owner_of, served_path
from ortmem.measure.targets.application import requests
from ortmem.measure.targets.application.exceptions import Exceptions, Thrown
from ortmem.measure.targets.application.model_calls import ModelCalls
from ortmem.measure.targets.application.requests import Requests
from ortmem.schema.app_trial import App, Incident, PendingWork, StepLog, StepRun
from ortmem.schema.causes import SourceLine
from ortmem.schema.record import BEFORE_STEPS, PAGE
from ortmem.util import urls
from ortmem.util.errors import InputError
from ortmem.util.log import get_logger

Explain = Callable[[int], Awaitable[str | None]]
"""Gives the C++ exception at an address, if there is one."""

_MAX_INCIDENTS = 20
"""The limit applies separately to the incidents that count as failures and to the others."""
_MAX_PENDING = 5
_log = get_logger(__name__)


class Journal:
    def __init__(self, exceptions: Exceptions, requests: Requests, models: ModelCalls, explain: Explain) -> None:
        self._exceptions, self._requests, self._models, self._explain = exceptions, requests, models, explain
        self._ignored: Sequence[str] = ()
        self.step = BEFORE_STEPS
        self._runs: list[StepRun] = []
        self._pending: list[PendingWork] = []
        self._incidents: dict[str, Incident] = {}
        self._stacks: dict[str, list[str]] = {}
        self._latest: dict[int, list[Incident]] = {}
        """The incidents of the newest step that had any."""

    @property
    def log(self) -> StepLog:
        incidents = [self._excused(incident) for incident in (*self._incidents.values(), *self._models.incidents)]
        incidents.sort(key=lambda each: each.step)  # the first failure is often the cause of the others
        return StepLog(runs=self._runs, incidents=incidents, pending=self._pending)

    @property
    def has_this_step_failed(self) -> bool:
        return any(self._excused(each).counts for each in (*self._latest.get(self.step, ()), *self._models.unmended))

    def restart(self, ignored: Sequence[str]) -> None:
        """Start a new series of steps, with the patterns of `--ignore-error`.

        Incidents from before the steps are kept.
        """
        self._incidents = {key: each for key, each in self._incidents.items() if each.step == BEFORE_STEPS}
        self._ignored, self._runs, self._pending, self._latest, self.step = ignored, [], [], {}, BEFORE_STEPS
        self._models.restart()

    def forget_document(self) -> None:
        """Forget the incidents from loading a document, because another document has replaced it outside any step."""
        self._incidents = {key: each for key, each in self._incidents.items() if each.step != BEFORE_STEPS}
        self._exceptions.take()
        self._requests.take_loads(is_last=True)
        self._models.forget_document()

    async def catch_up(self, *, is_last: bool = False) -> list[str]:
        """Log the new failures, and return the texts of the new exceptions that count.

        Call this when the page is idle, so that a late rejection handler has had its chance.
        """
        ended, counted = self._requests.take_loads(is_last=is_last), []
        for load in (load for load in ended if load.problem):
            url = urls.redact(load.url) if urls.is_url(load.url) else "from a Blob"
            excuse = "fallback" if requests.has_fallback(load, ended) else None
            fields = {
                "text": load.problem,
                "url": url,
                "loaded": load.kind,
                "excuse": excuse,
                "asked_at": load.asked_at,
            }
            self._add(Incident.model_validate(fields | {"kind": "load", "step": self.step}), load.source)
        for thrown in self._exceptions.take():
            text = await self._text_of(thrown)
            incident = Incident(kind="exception", text=text, step=self.step, place=_place(thrown.stack))
            self._add(incident, thrown.source, thrown.stack)
            counted += [text] if self._excused(incident).counts else []
        return counted

    def add_dialog(self, text: str) -> None:
        self._add(Incident(kind="dialog", text=text, step=self.step), PAGE)

    def add_endless(self, kinds: Sequence[str], seconds: float) -> None:
        self._add_pending(PendingWork(step=self.step, kinds=list(kinds), seconds=seconds))

    def add_deferred(self, kind: str, seconds: float) -> None:
        self._add_pending(PendingWork(step=self.step, deferred=kind, seconds=seconds))

    def begin_step(self, step: int) -> None:
        if self.step == BEFORE_STEPS:
            self._models.end_step()
        self.step = step
        self._requests.open.clear()

    def end_step(self, signs: Sequence[Mapping[str, Any]]) -> StepRun:
        """Call after `catch_up`, with each realm's `StepSigns`. `add_step` puts the result into the log."""

        def any_realm(sign: str) -> bool:
            return any(each.get(sign) for each in signs)

        # An action that sends no input may only be waiting for the page's own work, so background work counts then.
        code_ran = any_realm("code_ran") or (any_realm("background_ran") and not any_realm("had_input"))
        outcome = {"code_ran": code_ran, "changed": any_realm("changed"), "failed": self.has_this_step_failed}
        return StepRun(first=self.step, last=self.step, models=self._models.end_step(), **outcome)

    def add_step(self, run: StepRun) -> None:
        if self._runs and self._runs[-1].replace(first=run.first, last=run.last) == run:
            run = self._runs.pop().replace(last=run.last)
        self._runs.append(run)

    def refuse_idle_steps(self, app: App) -> None:
        if app.interval or self.log.failures or not all(run.is_idle for run in self._runs):
            return
        what = f"the click on {', '.join(app.clicks)}" if app.clicks else "the input" if app.step else "the action"
        raise InputError(
            f"None of the page's code ran after {what}, and nothing in the page changed, in any step. "
            "Check that it reaches the control that starts the work, and that the page's script has set that up."
        )

    def stack_lines(self) -> list[str]:
        counting = (key for key, incident in self._incidents.items() if self._excused(incident).counts)
        return [line for key in counting for line in self._stacks.get(key, ())]

    def place_exceptions(self, found: Mapping[str, SourceLine]) -> None:
        for key, incident in self._incidents.items():
            lines = (found[line] for line in self._stacks.pop(key, ()) if line in found)
            if own := next((line for line in lines if not line.package), None):
                self._incidents[key] = incident.replace(place=own.place)

    def _add_pending(self, work: PendingWork) -> None:
        is_known = any((each.kinds, each.deferred) == (work.kinds, work.deferred) for each in self._pending)
        if len(self._pending) < _MAX_PENDING and not is_known:
            self._pending.append(work)

    async def _text_of(self, thrown: Thrown) -> str:
        if thrown.address is None:
            return thrown.text
        return await self._explain(thrown.address) or f"the bare number {thrown.address}"

    def _add(self, incident: Incident, source: str, stack: Sequence[str] = ()) -> None:
        counts = self._excused(incident).counts
        _log.debug("in step %d, %s: %s", self.step, incident.kind, incident.description)
        if counts:
            self._latest = {self.step: [*self._latest.get(self.step, ()), incident]}
        # Numbers vary from step to step, as in a request's id.
        key = f"{counts} {re.sub(r'[0-9]+', '', incident.text)} {incident.url or incident.place}"
        if known := self._incidents.get(key):
            self._incidents[key] = known.replace(count=known.count + 1, asked_at=incident.asked_at)
        elif sum(self._excused(each).counts == counts for each in self._incidents.values()) < _MAX_INCIDENTS:
            self._incidents[key] = incident.replace(source=None if source == PAGE else source)
            self._stacks[key] = list(stack)

    def _excused(self, incident: Incident) -> Incident:
        # A library may ask for a file only to learn that there is none.
        if incident.counts and incident.asked_at is not None and incident.asked_at < self._models.last_run:
            return incident.replace(excuse="model-ran")
        text = incident.description
        is_ignored = incident.counts and any(pattern in text or re.search(pattern, text) for pattern in self._ignored)
        return incident.replace(excuse="ignored") if is_ignored else incident


def _place(stack: Sequence[str]) -> str | None:
    """The innermost frame whose address is not a library's, or else the innermost frame."""
    frames = [frame for line in stack if (frame := STACK_LINE.fullmatch(line))]
    chosen = next((frame for frame in frames if not owner_of(frame[2]).package), frames[0] if frames else None)
    return chosen and f"{served_path(chosen[2])}:{chosen[3]}"
