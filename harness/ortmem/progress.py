"""How whatever measures tells whoever waits."""

from ortmem.record import Record
from ortmem.trial import Trial


class Progress:
    """Told how trials are getting on. This one ignores it all."""

    def planned(self, count: int) -> None:
        """So many more trials are going to be measured."""

    def started(self, trial: Trial) -> None:
        """A trial is being fetched and set up. It may start again."""

    def stepped(self, trial: Trial, done: int, planned: int) -> None:
        """A step has ended. `planned` rises when the verdict needs more."""

    def finished(self, trial: Trial, record: Record | None) -> None:
        """A trial is in the store, or with no record, has served its purpose."""
