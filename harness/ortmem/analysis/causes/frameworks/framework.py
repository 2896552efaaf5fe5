"""What ortmem has to know of a framework to speak of its state in the user's words."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Setter:
    """State that the framework assigns some time after the user has asked for that."""

    field: str
    """The field that has the state."""
    function: tuple[str, ...]
    """The edges from the field's owner to the function that is called, with that owner among its arguments."""
    handed_out: str | None = None
    """The owner's field with the function that the user's code keeps in a variable."""


@dataclass(frozen=True)
class Framework:
    packages: str
    """A pattern for its packages, and for those that keep state for it."""
    tree_fields: tuple[str, ...]
    """An object with one of these fields is a part of the tree that it renders."""
    declares_state: str
    """A pattern for a line that declares state. Its group is the state's name."""
    folded: tuple[str, ...] = ()
    """The fields between a variable and the value that the user means by it."""
    setters: tuple[Setter, ...] = ()
    subscribers: str | None = None
    """The field under which state keeps its watchers."""
    how_to_unsubscribe: str | None = None
    effects: tuple[tuple[str, str], ...] = ()
    """A pattern for the first line of an effect, and how to end what that starts. `{end}` is the call that does."""
    file_ending: str | None = None
    """Of a file that is one component, and has its name."""
