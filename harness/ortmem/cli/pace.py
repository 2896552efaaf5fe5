"""How long a trial's steps will take, and what a shorter run could miss."""

from ortmem.analysis.growth import LEAST_STEPS
from ortmem.schema.trial import Trial
from ortmem.util.units import format_time

_KNOWN_AFTER = 3
"""Steps after the first, which loads things and says nothing about the others."""
_LONG_S = 120
_SHORT_STEPS = 40


class Pace:
    """That of one trial."""

    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._first: tuple[int, float] | None = None
        self._done, self._seconds_a_step = 0, 0.0
        self._has_told = False

    def add(self, done: int, moment: float) -> None:
        """So many steps have ended."""
        self._first = self._first or (done, moment)
        self._done, timed = done, done - self._first[0]
        if timed >= _KNOWN_AFTER:
            self._seconds_a_step = (moment - self._first[1]) / timed

    def seconds_left(self, planned: int) -> float | None:
        """None until the pace is known."""
        return self._seconds_a_step * (planned - self._done) if self._seconds_a_step else None

    def take_notice(self, planned: int) -> str | None:
        """What to say of a long run. It is given once, and only while fewer steps would still save time."""
        trial, left = self._trial, self.seconds_left(planned) or 0
        if self._has_told or left < _LONG_S or trial.steps_by_the_clock:
            return None
        self._has_told = True
        notice = f"a step takes {format_time(self._seconds_a_step)}, so about {format_time(left)} are left."
        if trial.seconds_allowed and self._seconds_a_step * planned > trial.seconds_allowed:
            notice += (
                f" That is past the time limit of {format_time(trial.seconds_allowed)}, which ends it as inconclusive"
                " unless a large leak shows first. Raise --time-limit to go on."
            )
        short = trial.warmup + _SHORT_STEPS
        if not trial.steps and self._done < short:
            notice += (
                f" --steps {_SHORT_STEPS} would take {format_time(self._seconds_a_step * short)} in all. That could"
                f" miss a leak that comes less often than every {_SHORT_STEPS // LEAST_STEPS} steps, and take a cache"
                f" that needs over {short} steps to fill for a leak."
            )
        return notice
