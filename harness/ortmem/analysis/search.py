"""Binary search over a line of builds, some of which cannot be judged. Pure."""

from ortmem.schema.bisection import Side


class Search:
    """Narrows positions 0 (good) to `count - 1` (bad) down to a good and a bad with none to try between."""

    def __init__(self, count: int) -> None:
        self.good, self.bad = 0, count - 1
        self._skipped: set[int] = set()

    def next(self) -> int | None:
        """The position to try, or None when the search is over."""
        untried = [position for position in range(self.good + 1, self.bad) if position not in self._skipped]
        return untried[len(untried) // 2] if untried else None

    def tell(self, position: int, side: Side | None) -> None:
        """Take in what a position turned out to be. None: it could not be judged."""
        if side == "good":
            self.good = position
        elif side == "bad":
            self.bad = position
        else:
            self._skipped.add(position)
