"""Finds out whether a page ignores steps that come too soon, and how far apart they have to be."""

_FIRST_GUESS_S = 0.25
_MAX_TESTS = 2


class Pacer:
    """Detects a page that throttles its input, and finds the pause that it needs between steps.

    When a step does nothing after an earlier step worked, a long pause follows as a test. If the step after that pause
    works, the page throttles. The pause is then shortened, and doubled whenever another step is ignored. All times are
    seconds on one clock.
    """

    def __init__(self, first_test: float, longest: float) -> None:
        self.interval = 0.0
        """The seconds from the start of the last step that worked to the start of the next step."""
        self.is_throttled = False
        self._next_test, self._longest = first_test, longest
        self._tested, self._tests, self._is_testing = 0.0, 0, False
        self._last_worked: float | None = None
        self._has_missed = False

    def pause(self, now: float) -> float:
        return 0 if self._last_worked is None else max(0, self._last_worked + self.interval - now)

    def add(self, began: float, *, has_worked: bool) -> None:
        if has_worked:
            self._add_working(began)
        elif self._last_worked is not None:
            self._add_ignored(began - self._last_worked)

    def _add_working(self, began: float) -> None:
        gap = 0 if self._last_worked is None else began - self._last_worked
        if self._is_testing:
            self.is_throttled, self._is_testing, self.interval = True, False, min(_FIRST_GUESS_S, self._tested)
        elif self._has_missed and not self.is_throttled and self._tested < gap <= self._longest:
            self._next_test = gap  # the page recovered by itself, but later than the test waited
        self._last_worked, self._has_missed = began, False

    def _add_ignored(self, gap: float) -> None:
        self._has_missed = True
        if self._is_testing or (self.is_throttled and gap >= self._tested):  # a pause does not help
            self.is_throttled, self._is_testing, self.interval = False, False, 0
        elif self.is_throttled:
            self.interval = min(self._tested, 2 * max(self.interval, gap))
        elif self._next_test > self._tested and self._tests < _MAX_TESTS:
            self.interval = self._tested = self._next_test
            self._tests, self._is_testing = self._tests + 1, True


class HiddenWork:
    """Tells whether a step worked, on a page whose steps change nothing, start nothing and run no model.

    An ignored step runs only some of the functions that ran in a step after a pause.
    """

    def __init__(self) -> None:
        self._after_a_pause: frozenset[str] | None = None
        self._is_needed, self._is_ruled_out = False, False
        self._steps_unpaced = 0

    @property
    def wants_functions(self) -> bool:
        """Whether to record which functions run in the next step."""
        return self._is_needed and not self._is_ruled_out

    @property
    def wants_pause(self) -> bool:
        return self.wants_functions and self._after_a_pause is None

    def add_first(self, *, has_shown_work: bool) -> None:
        """The first step may load things, so visible work in it does not mean that later steps will show any."""
        self._is_needed = not has_shown_work

    def add(self, functions: frozenset[str] | None, *, has_shown_work: bool, is_paced: bool) -> bool:
        """Returns whether the step worked. `is_paced` says that the pacer has slowed the steps down."""
        self._is_needed = True
        self._is_ruled_out |= has_shown_work
        if functions is None or self._is_ruled_out:
            return has_shown_work
        if self._after_a_pause is None:
            self._after_a_pause = functions
            return True
        has_worked = not functions < self._after_a_pause
        self._steps_unpaced += not is_paced
        self._is_ruled_out = not is_paced and (has_worked or self._steps_unpaced > 1)
        return has_worked
