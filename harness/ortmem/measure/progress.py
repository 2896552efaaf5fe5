"""How whatever measures tells whoever waits."""

import sys
import warnings

from ortmem.schema.trial import Trial
from ortmem.storage.store import Store


class Progress:
    """Told how trials are getting on. This one ignores all but warnings and calls."""

    def warn(self, message: str) -> None:
        """Something that the user should know, which is no finding."""
        warnings.warn(message, stacklevel=2)

    def call(self, message: str) -> None:
        """Something that the user has to do before measuring can go on."""
        sys.stderr.write(f"{message}\n")

    def tell(self, message: str) -> None:
        """Something that went well, and that a program would not need to hear."""

    def answer(self, text: str) -> None:
        """What a verb with no results has to say at its end."""

    def serving(self, url: str) -> None:
        """Pages are ready at this address, until Ctrl-C."""

    def storing(self, store: Store) -> None:
        """Results go here from now on."""

    def planned(self, count: int) -> None:
        """So many more trials are going to be measured."""

    def started(self, trial: Trial) -> None:
        """A trial is being fetched and set up. It may start again."""

    def stepped(self, trial: Trial, done: int, planned: int, is_traced: bool) -> None:
        """A step has ended. `planned` rises when the verdict needs more. Traced steps are counted afresh."""

    @property
    def wants_an_early_answer(self) -> bool:
        """It takes a trace of its own, so it is made only for somebody who waits for one trial."""
        return False

    def answered_early(self, trial: Trial, text: str) -> None:
        """A leak's line, before the verdict."""

    def finished(self, trial: Trial, outcome: str) -> None:
        """`outcome` is a word or two, such as its verdict."""
