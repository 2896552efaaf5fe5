"""Measures a page that a test drives, be that pytest's or Playwright Test's."""

import time
from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any, NamedTuple

from ortmem.analysis import frames
from ortmem.analysis.verdict import make_record
from ortmem.inputs.application import answers_and_excuses
from ortmem.inputs.settings import Settings
from ortmem.measure.observer import observe
from ortmem.measure.runner import here_and_now, safe_memory
from ortmem.measure.targets.application.page import AppPage, Script
from ortmem.schema.app_trial import App, AppTrial
from ortmem.schema.meters import format_value, leak_meters
from ortmem.schema.meters.wasm import OPAQUE, WALK_METERS
from ortmem.schema.record import BEFORE_STEPS, STEP, Observed, Record, Sample
from ortmem.schema.titles import leak_of
from ortmem.schema.trial import Expectation
from ortmem.util import urls
from ortmem.util.errors import InputError, choose
from ortmem.util.text import printable
from ortmem.workflows.flags import listed

SAMPLE = "sample"
_HOW_TO_ANSWER = 'Pass dialog="accept" or dialog="dismiss", or answer it in page.on("dialog", ...).'
_MOST_FINDINGS, _LONGEST_FINDING = 10, 800


class Outcome(NamedTuple):
    """Of one check."""

    record: Record
    what: str
    """In a few words."""
    problems: list[str]
    """Why it fails, if it does."""

    @classmethod
    def of_a_verdict(cls, record: Record, prefix: str = "") -> "Outcome":
        """It fails unless the result is clean, or what is expected or allowed."""
        result = record.result
        size = f" of {leak_of(result)} per step" if result.verdict == "leak" else ""
        known = " (allowed)" if result.expected and result.verdict != "clean" else ""
        problems = [] if result.expected else result.findings or [result.verdict]
        return cls(record, f"{prefix}{result.verdict}{size}{known}", problems)

    @property
    def message(self) -> str:
        """That of its failure."""
        shown = [text if len(text) <= _LONGEST_FINDING else f"{text[:_LONGEST_FINDING]}..." for text in self.problems]
        return printable("\n".join([self.what, *shown[:_MOST_FINDINGS]]))


class Watch:
    """The checks on one page."""

    def __init__(self, watched: AppPage, name: str, address: Callable[[], str]) -> None:
        """`name` is the test's."""
        self._watched, self._name, self._address = watched, name, address
        self.samples: list[Sample] = []
        self._began = time.monotonic()

    async def sample(self, phase: str = SAMPLE) -> dict[str, int]:
        """Wait until the application is at rest, and read it."""
        await self._watched.settle()
        reading = await self._watched.read()
        self.samples.append(Sample(step=BEFORE_STEPS, phase=str(phase), time=self._now(), **dict(reading)))
        return frames.at_rest(self.samples[-1])

    def leak_trial(
        self,
        *,
        steps: int | None,
        warmup: int | None,
        allow: Mapping[str, int],
        meters: Sequence[str],
        explain: bool,
        dialog: str | None,
        ignore_errors: Sequence[str],
        time_limit: float | None,
    ) -> AppTrial:
        """Checks the arguments of a leak check. Playwright's own timeouts, and the test's, are its limit."""
        given = {"steps": steps, "warmup": warmup, "time_limit": time_limit}
        settings = Settings.parse(given).model_dump(exclude_defaults=True)
        judged = [choose("leak meter", meter, leak_meters("browser")) for meter in listed(meters)]
        expect = Expectation(at_most=dict(allow))
        app = answers_and_excuses(dialog, listed(ignore_errors))
        return self._trial(app, expect=expect, meters=judged, timeout=86400, explains=explain, **settings)

    async def check_leaks(self, trial: AppTrial, step: Callable[[], Awaitable[object]]) -> Outcome:
        """Repeat a step."""
        began = self._now()
        self._watched.follow(Script(trial.app, lambda _: step(), how_to_answer=_HOW_TO_ANSWER))
        observed, environment = await observe(self._watched, trial, max_memory=safe_memory())
        self.samples += [each.model_copy(update={"time": round(began + each.time, 4)}) for each in observed.samples]
        return Outcome.of_a_verdict(make_record(trial, observed, here_and_now() | environment))

    async def check_peaks(self, budgets: Mapping[str, Any]) -> Outcome:
        """Take a sample. It fails if a meter has passed its size at any time, or could not be read."""
        limits = Settings.parse({"budgets": budgets}).budgets
        if not limits:
            raise InputError('A check of peaks needs a meter and a size, such as wasm_size and "256 MiB".')
        await self.sample()
        # The steps of separate checks are no series, so none of them is taken for one.
        samples = [
            each.model_copy(update={"step": BEFORE_STEPS, "phase": SAMPLE if each.phase == STEP else each.phase})
            for each in self.samples
        ]
        notes = await self._watched.notes()
        observed = Observed(samples=samples, facts=notes.facts, sources=notes.sources, wasm_max=notes.wasm_max)
        record = make_record(self._trial({}, budgets=limits), observed, here_and_now() | notes.environment)
        peaks = [f"{m} {format_value(m, record.result.peak[m])}" for m in limits if m in record.result.peak]
        return Outcome(record, f"peak {', '.join(peaks) or 'not measured'}", _against_budgets(record))

    def _trial(self, app: Mapping[str, Any], **fields: Any) -> AppTrial:
        url = self._address()
        address = urls.redact(url) if urls.is_url(url) else url[:80]
        return AppTrial(scenario=self._name, app=App(address=address, **app), **fields)

    def _now(self) -> float:
        return round(time.monotonic() - self._began, 4)


def _against_budgets(record: Record) -> list[str]:
    result = record.result
    unmeasured = dict.fromkeys(WALK_METERS, OPAQUE) if "wasm_opaque" in result.peak else {}
    unmeasured |= result.unmeasured
    over = [each.sentence for each in result.finding_data if each.code == "over-budget"]
    return over + [f"{m} was not measured: {unmeasured[m]}." for m in record.trial.budgets if m in unmeasured]
