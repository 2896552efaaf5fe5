"""Measures a page that a test drives, in pytest or in Playwright Test."""

import re
import time
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ortmem.analysis import frames
from ortmem.analysis.findings.work import verdict_with_its_work
from ortmem.analysis.verdict.judge import make_record
from ortmem.inputs.application import answers_and_excuses
from ortmem.inputs.checks import find_project_file, named_checks, read_checks
from ortmem.inputs.secrets import hiding_secrets_of
from ortmem.inputs.settings import Settings, allowances
from ortmem.measure.observer import Observer
from ortmem.measure.runner import here_and_now, safe_memory
from ortmem.measure.targets.application.page import AppPage
from ortmem.measure.targets.application.stepper import Script
from ortmem.schema.app_trial import APP_TIMEOUT_S, App, AppTrial
from ortmem.schema.meter import WASM_OPAQUE
from ortmem.schema.meters import OPAQUE, WALK_METERS, format_value, leak_meters
from ortmem.schema.record import BEFORE_STEPS, STEP, Observed, Record, Sample
from ortmem.schema.titles import leak_of
from ortmem.util import urls
from ortmem.util.errors import InputError, choose
from ortmem.util.flags import listed
from ortmem.util.text import printable, shortened

SAMPLE = "sample"
_HOW_TO_ANSWER = 'Pass dialog="accept" or dialog="dismiss", or answer it in page.on("dialog", ...).'
_LONGEST_ACTION_S = 86400
"""In effect no limit, since Playwright's timeouts and the test's own already limit an action."""
# These keep the message of a failed test short.
_MAX_FINDINGS = 10
_MAX_FINDING_LENGTH = 1200


class Outcome(NamedTuple):
    record: Record
    what: str
    problems: list[str]

    @classmethod
    def of_a_verdict(cls, record: Record, prefix: str = "") -> "Outcome":
        """The outcome has problems unless the result is clean, expected or allowed."""
        result = record.result
        size = f" of {leak_of(result)} per step" if result.verdict == "leak" else ""
        known = " (allowed)" if result.expected and result.verdict != "clean" else ""
        problems = [] if result.expected else result.findings or [result.verdict]
        return cls(record, f"{prefix}{verdict_with_its_work(result)}{size}{known}", problems)

    @property
    def message(self) -> str:
        shown = [shortened(text, _MAX_FINDING_LENGTH) for text in self.problems]
        named = [each.id for each in self.record.result.causes if each.group is not None and not each.accepted]
        hint = [f'In a test, the option for a cause that is meant is accept="{name}".' for name in named[:1]]
        return printable("\n".join([self.what, *shown[:_MAX_FINDINGS], *hint]))


class Watch:
    def __init__(self, watched: AppPage, name: str, address: Callable[[], str]) -> None:
        self._watched, self._name, self._address = watched, name, address
        self.samples: list[Sample] = []
        self._began = time.monotonic()

    async def sample(self, phase: str = SAMPLE) -> dict[str, int]:
        await self._watched.settle()
        reading = await self._watched.read()
        self.samples.append(Sample(step=BEFORE_STEPS, phase=str(phase), time=self._now(), **dict(reading)))
        return frames.at_rest(self.samples[-1])

    def leak_trial(self, options: Mapping[str, Any]) -> AppTrial:
        """Checks the arguments of `assert_no_leak`."""
        options = _with_its_check(options)
        given = {name: options.get(name) for name in ("steps", "warmup", "timeout", "time_limit", "budgets")}
        given = {name: value for name, value in given.items() if value is not None}
        trial = self._trial(
            answers_and_excuses(options.get("dialog"), listed(options.get("ignore_errors"))),
            meters=[choose("leak meter", meter, leak_meters("browser")) for meter in listed(options.get("meters"))],
            **{"timeout": APP_TIMEOUT_S} | Settings.parse(given).model_dump(exclude_defaults=True),
        )
        allowed, accepted = allowances(options.get("allow")), listed(options.get("accept"))
        return trial.excusing(allowed, accepted, explains=options.get("explain", True))

    async def check_leaks(self, trial: AppTrial, step: Callable[[], Awaitable[object]]) -> Outcome:
        began = self._now()
        self._watched.follow(Script(trial.app, lambda _: step(), timeout=trial.timeout, how_to_answer=_HOW_TO_ANSWER))
        self._watched.grace = _LONGEST_ACTION_S
        with hiding_secrets_of(trial):
            record = await Observer(self._watched, trial, safe_memory()).run(here_and_now())
        self.samples += [each.replace(time=round(began + each.time, 4)) for each in record.observed.samples]
        return Outcome.of_a_verdict(record)

    async def check_peaks(self, budgets: Mapping[str, Any]) -> Outcome:
        """Take a sample. It fails if a meter has passed its size at any time, or could not be read."""
        limits = Settings.parse({"budgets": budgets}).budgets
        if not limits:
            raise InputError('A check of peaks needs a meter and a size, such as wasm_size and "256 MiB".')
        await self.sample()
        # The steps of separate checks do not form one series, so relabel their samples as plain samples.
        samples = [
            each.replace(step=BEFORE_STEPS, phase=SAMPLE if each.phase == STEP else each.phase) for each in self.samples
        ]
        notes = await self._watched.notes()
        observed = Observed(samples=samples, facts=notes.facts, sources=notes.sources, wasm_max=notes.wasm_max)
        trial = self._trial({}, budgets=limits)
        with hiding_secrets_of(trial):
            record = make_record(trial, observed, here_and_now() | notes.environment)
        peaks = [f"{m} {format_value(m, record.result.peak[m])}" for m in limits if m in record.result.peak]
        return Outcome(record, f"peak {', '.join(peaks) or 'not measured'}", _against_budgets(record))

    def _trial(self, app: Mapping[str, Any], **fields: Any) -> AppTrial:
        url = self._address()
        address = urls.redact(url) if urls.is_url(url) else re.split("[?#,]", url)[0][:80]
        return AppTrial(scenario=self._name, app=App(address=address, **app), **fields)

    def _now(self) -> float:
        return round(time.monotonic() - self._began, 4)


def _with_its_check(options: Mapping[str, Any]) -> Mapping[str, Any]:
    """Fill in the options from the named check in the project's file. The test's own options take priority."""
    if not options.get("check"):
        return options
    path = find_project_file(Path())
    (check,) = named_checks(read_checks(path), [options["check"]], path)
    found = check.model_dump(
        include={"steps", "warmup", "timeout", "time_limit", "budgets", "allow", "accept", "dialog"}
    )
    found |= {"meters": check.meter, "ignore_errors": check.ignore_error}
    given = {name: value for name, value in options.items() if value or value == 0}
    return found | given | {"explain": check.explain and options.get("explain", True)}


def _against_budgets(record: Record) -> list[str]:
    result = record.result
    unmeasured = dict.fromkeys(WALK_METERS, OPAQUE) if WASM_OPAQUE in result.peak else {}
    unmeasured |= result.unmeasured
    blind = [f"{meter} was not measured: {unmeasured[meter]}." for meter in record.trial.budgets if meter in unmeasured]
    return result.sentences_of("over-budget") + blind
