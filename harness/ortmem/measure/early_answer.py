"""Names a leak's line as soon as it has gained three times, while the trial goes on to its verdict."""

from collections.abc import Callable, Mapping, Sequence

from ortmem.analysis import frames
from ortmem.analysis.causes.heap.census import Cleared
from ortmem.analysis.growth.classifier import REST
from ortmem.analysis.growth.curve import LEAST_GAINS
from ortmem.analysis.steps.protocol import FIRST_WINDOW
from ortmem.analysis.verdict.evidence import Evidence
from ortmem.analysis.verdict.judge import make_record
from ortmem.analysis.verdict.rules import Rules
from ortmem.measure.explaining import Explainer, OnTracing
from ortmem.measure.subject import Subject
from ortmem.schema.causes import TRACE
from ortmem.schema.record import STEP, Observed, Record, Sample
from ortmem.schema.trial import DEFAULT_WARMUP, Trial
from ortmem.util.units import counted

OnEarlyAnswer = Callable[[str], None]


class EarlyAnswer:
    """Looks for a leak early in a trial, and traces it.

    It looks in the first steps of the warm-up, if a meter rises in each of them, and later at growing intervals.
    """

    def __init__(self, subject: Subject, trial: Trial, listener: OnEarlyAnswer | None) -> None:
        self._subject, self._trial, self._listener = subject, trial, listener
        is_short = trial.steps is not None and trial.steps <= 4 * REST
        # Tracing would disturb the first kind of trial. In the second, it could not tell an accepted leak from a new
        # one.
        is_delicate = trial.budgets or trial.idle or trial.snapshots or trial.steps_by_the_clock
        is_excused = trial.expect.accepted or trial.expect.at_most
        self._is_wanted = bool(listener and trial.explains and not (is_short or is_delicate or is_excused))
        self._has_answered = False
        self._next_look = LEAST_GAINS * FIRST_WINDOW
        """The measured step of the next look.

        The first is after three checkpoint windows, and each later one at twice that.
        """
        subject.is_hurried = self._is_wanted and trial.warmup >= DEFAULT_WARMUP

    def is_due(self, samples: Sequence[Sample]) -> bool:
        """Whether to look for a leak now. Call it after each stretch of steps."""
        if not self._is_wanted or not samples or samples[-1].phase != STEP or not frames.is_collected(samples[-1]):
            return False
        if self._subject.is_hurried:
            ends = [each for each in samples if each.phase == STEP]
            self._subject.is_hurried = bool(frames.always_rising(ends, Rules.for_trial(self._trial, {}).judged))
            return self._subject.is_hurried and len(ends) > LEAST_GAINS
        done = samples[-1].step + 1 - self._trial.warmup
        is_due, most = done >= self._next_look, (self._trial.steps or 16 * REST) // 2
        self._next_look = 2 * done if is_due else self._next_look
        return is_due and done <= most

    async def give(self, observed: Observed, cleared: Mapping[str, Cleared], on_step: OnTracing) -> int:
        """Traces what leaks so far, if anything does. Returns the steps that this took."""
        trial = self._trial.replace(warmup=1) if self._subject.is_hurried else self._trial
        evidence = Evidence.for_trial(trial, observed)
        explainer = Explainer(self._subject, trial, evidence, on_step, is_early=True)
        trace = await explainer.run(cleared) if evidence.leaks else None
        self._subject.is_hurried = False
        if trace and self._listener:
            details = [*observed.details, {"name": TRACE, **trace.model_dump(mode="json", exclude_defaults=True)}]
            causes = make_record(trial, observed.replace(details=details), {}).result.sentences_of("cause")
            steps = counted(observed.steps_done + explainer.all_steps, "step")
            if causes:
                self._has_answered = True
                self._listener(f"provisional, after {steps}. It goes on, to tell a leak from a cache.\n{causes[0]}")
        self._is_wanted = not trace
        return explainer.all_steps

    def withdraw_if_wrong(self, record: Record) -> None:
        if self._listener and self._has_answered and record.result.verdict == "clean":
            self._listener("the provisional finding was no leak. That growth stopped in the later steps.")
