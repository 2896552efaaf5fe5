"""The `ortmem` fixture: measures a model or a scenario, on the build and provider of this test."""

from functools import cache
from pathlib import Path
from typing import Any, get_args

import pytest

from ortmem import api
from ortmem.analysis.verdict.judge import judge
from ortmem.inputs.builds import versions
from ortmem.inputs.builds.catalog import Catalog
from ortmem.jobs.watch import Outcome
from ortmem.results import Results
from ortmem.schema.record import Record
from ortmem.schema.titles import title
from ortmem.schema.trial import EngineName, Provider
from ortmem.storage import store
from ortmem.testing.checks import Checks, Sizes, failing_without_traceback
from ortmem.util.errors import OrtmemError, choose


@cache
def expanded(option: str, values: tuple[str, ...]) -> list[str]:
    """An option's values, with a range as its versions, so that each is a test of its own."""
    try:
        if kind := {"ortmem_provider": Provider, "ortmem_engine": EngineName}.get(option):
            return list(dict.fromkeys(choose(option.partition("_")[2], value, get_args(kind)) for value in values))
        ranges = {spec for spec in values if "/" not in spec and versions.is_range(versions.normalise(spec))}
        listed = [[build.version for build in Catalog().resolve(spec)] if spec in ranges else [spec] for spec in values]
        return list(dict.fromkeys(spec for specs in listed for spec in specs))
    except OrtmemError as error:
        raise pytest.fail.Exception(f"--{option.replace('_', '-')}: {error}", pytrace=False) from None


class Trials:
    """`ortmem.run`, for a test."""

    def __init__(self, ort: str, provider: str | None, checks: Checks, engine: str = "chromium") -> None:
        self.ort, self.provider, self.engine = ort, provider, engine
        self._checks = checks

    def run(self, model: str | Path | None = None, **arguments: Any) -> Results:
        """Measure, with the arguments of `ortmem.run`. Only a budget from the marker fails the test."""
        __tracebackhide__ = True
        results, records = self._measure(model, arguments)
        for record in records if self._checks.budgets(None) else ():
            result = record.result
            is_met = result.verdict != "over-budget" and not record.trial.budgets.keys() & result.unmeasured.keys()
            what = f"{title(record.trial)}: {'within budget' if is_met else result.verdict}"
            self._checks.conclude(Outcome(record, what, [] if is_met else result.findings), results.report)
        return results

    __call__ = run

    def assert_no_leak(
        self, model: str | Path | None = None, *, allow: Sizes | None = None, **arguments: Any
    ) -> Results:
        """Measure as `run` does, and fail unless every verdict is clean. What a build cannot run at all is skipped."""
        __tracebackhide__ = True
        with failing_without_traceback():
            at_most = self._checks.allowances(allow)
        results, records = self._measure(model, arguments)
        for record in records:
            if record.result.verdict != "unsupported":
                # A leak that the scenario expects is still a leak.
                expect = record.trial.expect.replace(verdict="clean", leaks=[], at_most=at_most)
                result = judge(record.trial.replace(expect=expect), record.observed)
                judged = record.replace(result=result)
                self._checks.conclude(Outcome.of_a_verdict(judged, f"{title(record.trial)}: "), results.report)
        if unsupported := [record for record in records if record.result.verdict == "unsupported"]:
            pytest.skip(f"ortmem: {unsupported[0].result.findings[0]}")
        return results

    def _measure(self, model: str | Path | None, arguments: dict[str, Any]) -> tuple[Results, list[Record]]:
        __tracebackhide__ = True
        given = {"ort": self.ort, "provider": self.provider or (), "engine": self.engine, **arguments}
        given |= {
            "budgets": self._checks.budgets(given.get("budgets")),
            "out": given.get("out") or self._checks.folder(),
        }
        with failing_without_traceback():
            results: Results = api.OFFERED["run"](model, **given)
        return results, store.read(results.folder).records
