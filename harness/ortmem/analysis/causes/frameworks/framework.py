"""What ortmem has to know of a framework to speak of its state in the user's words."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Setter:
    """State that the framework assigns later, some time after the user's code has called its setter."""

    field: str
    """The field that has the state."""
    function: tuple[str, ...]
    """The path of edges from the field's owner to the setter function, which receives that owner as an argument."""
    handed_out: str | None = None
    """The owner's field that holds the function which the user's code calls, such as React's `dispatch`."""


@dataclass(frozen=True)
class Framework:
    packages: str
    """A pattern for the framework's packages, and for the packages that keep state for it."""
    tree_fields: tuple[str, ...]
    """An object with one of these fields is a part of the tree that it renders."""
    declares_state: str
    """A pattern for a line that declares state. Its group is the state's name."""
    folded: tuple[str, ...] = ()
    """Wrapper fields to leave out of a path, such as the `current` of a React ref."""
    setters: tuple[Setter, ...] = ()
    subscribers: str | None = None
    """The field under which state keeps its watchers."""
    how_to_unsubscribe: str | None = None
    effects: tuple[tuple[str, str], ...] = ()
    """Pairs of a pattern for an effect's first line and a remedy, in which `{end}` stands for the clean-up call."""
    file_ending: str | None = None
    """The extension of a single-file component, which is named after its file."""
