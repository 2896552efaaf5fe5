"""The interface through which measuring reports its progress."""

import sys
import warnings

from ortmem.schema.trial import Trial
from ortmem.storage.store import Store


class Progress:
    """Receives news of the trials. This base class ignores all but `warn` and `call`."""

    def warn(self, message: str) -> None:
        """Something that the user should know, which is no finding."""
        warnings.warn(message, stacklevel=2)

    def call(self, message: str) -> None:
        """Something that the user has to do before measuring can go on."""
        sys.stderr.write(f"{message}\n")

    def tell(self, message: str) -> None:
        """Good news for a person, which a program does not need."""

    def answer(self, text: str) -> None:
        """What a verb with no results has to say at its end."""

    def serving(self, url: str) -> None:
        """Pages are ready at this address, until Ctrl-C."""

    def storing(self, store: Store) -> None:
        """Results go here from now on."""

    def planned(self, count: int) -> None:
        """This many more trials are going to be measured."""

    def started(self, trial: Trial) -> None:
        """A trial is being fetched and set up. It may start again."""

    def stepped(self, trial: Trial, done: int, planned: int, is_traced: bool) -> None:
        """A step has ended. `planned` rises when the verdict needs more. Traced steps are counted afresh."""

    @property
    def wants_an_early_answer(self) -> bool:
        """An early answer needs an extra trace, so it is made only for a person who is waiting for a single trial."""
        return False

    def answered_early(self, trial: Trial, text: str) -> None:
        """A leak's line, before the verdict."""

    def finished(self, trial: Trial, outcome: str) -> None:
        """`outcome` is a word or two, such as its verdict."""
