"""What an application's measured steps did: which models they ran, and how many of them the page ignored."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ortmem.schema.app_trial import ModelCount, StepLog, StepRun
from ortmem.schema.record import ModelRuns
from ortmem.util.groups import grouped
from ortmem.util.units import counted, format_count

_MAX_NAMED_MODELS = 3


@dataclass(frozen=True)
class Work:
    log: StepLog
    warmup: int
    is_watched: bool
    """The steps are periods of time, so the page's own work need not happen once in each."""

    def count(self, is_counted: Callable[[StepRun], object] = lambda _: True) -> int:
        """Count the measured steps that match."""
        return sum(steps for run, steps in self._measured if is_counted(run))

    @property
    def ignored(self) -> int:
        """The steps that came while the page was too busy for them."""
        return self.count(lambda run: run.was_ignored)

    @property
    def last_model_step(self) -> int | None:
        return max((run.last for run in self.log.runs if run.has_run_a_model), default=None)

    @property
    def shortfall(self) -> Literal["idle", "no-model"] | None:
        """Why most of the measured steps say nothing about the page's work, if they do not."""
        steps, last = self.count(), self.last_model_step
        if self.is_watched:
            return "no-model" if steps and last is not None and 2 * (last - self.warmup + 1) < steps else None
        if 2 * self.count(lambda run: run.was_ignored or run.is_idle) > steps:
            return "idle"
        return "no-model" if last is not None and 2 * self.count(lambda run: not run.has_run_a_model) > steps else None

    def model_runs(self) -> list[ModelRuns] | None:
        """None if they were not counted. Realms that serve one step each, as short-lived workers do, are added up."""
        steps = self.count() - self.ignored
        if not self.log.counts_models or steps <= 0:
            return None
        found = []
        for model, counts in grouped(self._counts(), lambda each: each[0].model).items():
            by_source = grouped(counts, lambda each: each[0].source)
            is_passing = len(by_source) > 1 and all(sum(n for _, n in some) == 1 for some in by_source.values())
            for source, some in {None: counts}.items() if is_passing else by_source.items():
                runs, failed = (sum(getattr(each, name) * n for each, n in some) for name in ("runs", "failed"))
                per_step = {"per_step": _share(runs, steps), "failed_per_step": _share(failed, steps)}
                found.append(ModelRuns(model=model, source=source, **per_step))
        return found

    def in_words(self) -> str | None:
        """Describe the model runs, as a clause to follow "40 steps, ". None if the runs were not counted."""
        steps = self.count() - self.ignored
        if not self.log.counts_models or steps <= 0:
            return None
        by_step = [(_successes(run), n) for run, n in self._measured if not run.was_ignored]
        models = list(dict.fromkeys(model for successes, _ in by_step for model in successes))
        regular = {model: by_step[0][0][model] for model in models if len({each[model] for each, _ in by_step}) == 1}
        others = {model: sum(each[model] * n for each, n in by_step) for model in models if model not in regular}
        parts = [f"each of which ran {_listed(regular)}"] if regular else []
        parts += [f"which ran {_listed(others)} in all"] if others else []
        if not parts and any(run.models for run, _ in self._measured):
            return "in which every run of a model failed"
        return ", and ".join(parts) or "none of which ran a model in ort-web"

    @cached_property
    def _measured(self) -> list[tuple[StepRun, int]]:
        """Each series of identical steps in the log, with how many of its steps were measured."""
        return [(run, run.last + 1 - max(run.first, self.warmup)) for run in self.log.runs if run.last >= self.warmup]

    def _counts(self) -> Iterator[tuple[ModelCount, int]]:
        return ((each, steps) for run, steps in self._measured if not run.was_ignored for each in run.models)


def _successes(run: StepRun) -> Counter[str]:
    found: Counter[str] = Counter()
    for each in run.models:
        found[each.model] += each.runs - each.failed
    return +found


def _share(count: int, steps: int) -> int | float:
    return count // steps if count % steps == 0 else round(count / steps, 3)


def _listed(runs: dict[str, int]) -> str:
    times = {1: "once", 2: "twice"}
    named = [f"{model} {times.get(count, f'{format_count(count)} times')}" for model, count in runs.items()]
    if len(named) > _MAX_NAMED_MODELS + 1:
        named[_MAX_NAMED_MODELS:] = [counted(len(named) - _MAX_NAMED_MODELS, "other model")]
    return " and ".join(filter(None, [", ".join(named[:-1]), named[-1]]))
