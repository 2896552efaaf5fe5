"""Makes a command's parameters from the fields of its request."""

import inspect
import re
from collections.abc import Callable
from dataclasses import MISSING, Field, fields
from typing import Annotated, Any, TypeVar

from typer import Argument, Option

from ortmem.workflows.flags import Flag, Request

RequestType = TypeVar("RequestType", bound=Request)

Browser = Annotated[
    str | None,
    Option("--browser", metavar="PATH", help="The Chromium to use; also ORTMEM_BROWSER.", show_default=False),
]
Open = Annotated[bool, Option("--open", help="Open the page in your browser.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
ExitZero = Annotated[bool, Option("--exit-zero", help="Exit with 0 on a finding.")]
Markdown = Annotated[bool, Option("--markdown", help="Print Markdown and nothing else.")]

_BARE = "default"
"""Stands for the value of a flag that was given none."""
_OPTIONAL_VALUES = {
    "cdn": re.compile(r"(?!-)(?!.*\.(onnx|ort)([?#]|$)).*://"),
    "camera": re.compile(r"(?!-)(?!.*://).*\.(y4m|mjpe?g|mp4|webm|mov|avi|mkv|jpe?g|png)$", re.IGNORECASE),
}
"""For each flag whose value is optional, the words that are taken for one."""


def command_for(request_type: type[RequestType], handle: Callable[..., None]) -> Callable[..., None]:
    """A function for typer. `handle` takes the request, and after it the flags that only the command line has."""
    flags: dict[str, Flag] = {each.name: each.metadata["flag"] for each in fields(request_type)}

    def command(**given: Any) -> None:
        asked = {name: flag.read(value) for name, flag in flags.items() if (value := given.pop(name)) is not None}
        asked |= {name: True for name in _OPTIONAL_VALUES if asked.get(name) == _BARE}
        handle(request_type(**asked), **given)

    parameters = [_parameter(each, each.name in request_type.unlisted) for each in fields(request_type)]
    _, *own = inspect.signature(handle).parameters.values()
    parameters += [parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY) for parameter in own]
    described: Any = command
    described.__signature__ = inspect.Signature(parameters)
    described.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    described.__doc__ = request_type.__doc__
    return command


def fill_bare_flags(arguments: list[str]) -> list[str]:
    """Give a bare `--cdn` or `--camera` a value, since the parser has no flags whose value is optional."""

    def is_bare(word: str, following: str) -> bool:
        value = _OPTIONAL_VALUES.get(word[2:]) if word.startswith("--") else None
        return value is not None and not value.match(following)

    pairs = zip(arguments, [*arguments[1:], ""], strict=False)
    return [f"{word}={_BARE}" if is_bare(word, following) else word for word, following in pairs]


def _parameter(field: Field[Any], hidden: bool) -> inspect.Parameter:
    """Its default is None, so that the request's own stands for whatever was not typed."""
    flag: Flag = field.metadata["flag"]
    about: dict[str, Any] = {"metavar": flag.metavar, "help": flag.help, "show_default": False, "hidden": hidden}
    parser = Option(flag.name, **about) if flag.name else Argument(**about)
    if field.default is MISSING:
        kind, default = flag.kind, inspect.Parameter.empty
    else:
        kind, default = flag.kind | None, None
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[kind, parser]
    )
