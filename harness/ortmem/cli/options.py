"""Makes a command's parameters from the fields of its request."""

import inspect
import json
import re
from collections.abc import Callable
from dataclasses import MISSING, Field
from functools import partial
from inspect import Parameter
from itertools import islice
from typing import Annotated, Any

from typer import Argument, Option

from ortmem.util.errors import InputError
from ortmem.util.flags import Flag, Request


def _log_everything(is_verbose: bool) -> None:
    if is_verbose:
        from ortmem.cli.output import log_everything

        log_everything()


Verbose = Annotated[
    bool,
    Option(
        "--verbose",
        callback=_log_everything,
        help="Print every finding and table, and log launches, requests and steps.",
    ),
]
BrowserPath = Annotated[
    str | None, Option("--browser", metavar="PATH", help="The Chromium to use; also ORTMEM_BROWSER.")
]
Open = Annotated[bool, Option("--open", help="Open the page in your browser.")]
AsJson = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
ExitZero = Annotated[bool, Option("--exit-zero", help="Exit with 0 on a finding.")]
AsMarkdown = Annotated[bool, Option("--markdown", help="Print Markdown and nothing else.")]

_BARE = "default"
"""Stands for the value of a flag that was given none."""
_OPTIONAL_VALUES = {
    "cdn": re.compile(r"(?!-)(?!.*\.(onnx|ort)([?#]|$)).*://"),
    "camera": re.compile(r"(?!-)(?!.*://).*\.(y4m|mjpe?g|mp4|webm|mov|avi|mkv|jpe?g|png)$", re.IGNORECASE),
}
"""For each flag whose value is optional, a pattern for the words that count as its value."""


def command_for(kind: type[Request]) -> Callable[..., None]:
    """A function for typer, with the request's flags and then those that only the command line has."""
    flags: dict[str, Flag] = {each.name: each.metadata["flag"] for each in kind.flags()}
    own = (
        {"opens": Open, "as_json": AsJson, "as_markdown": AsMarkdown, "exit_zero": ExitZero}
        if kind.output
        else ({"opens": Open} if kind.serves else {})
    )

    def command(verbose: bool, **given: Any) -> None:
        from ortmem.cli import verbs

        asked = {name: flag.read(value) for name, flag in flags.items() if (value := given.pop(name)) is not None}
        asked |= {name: True for name in _OPTIONAL_VALUES if asked.get(name) == _BARE}
        (verbs.perform_and_print if kind.output else verbs.serve)(kind.from_flags(asked), **given)

    parameters = [_parameter(each, kind) for each in kind.flags()]
    for name, annotation in (own | {"verbose": Verbose}).items():
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=False, annotation=annotation))
    vars(command)["__signature__"] = inspect.Signature(parameters)
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    command.__doc__ = kind.__doc__
    return command


def fill_bare_flags(arguments: list[str]) -> list[str]:
    """Give a bare `--cdn` or `--camera` a value, since the parser has no flags whose value is optional."""

    def is_bare(word: str, following: str) -> bool:
        value = _OPTIONAL_VALUES.get(word[2:]) if word.startswith("--") else None
        return value is not None and not value.match(following)

    pairs = zip(arguments, [*arguments[1:], ""], strict=False)
    return [f"{word}={_BARE}" if is_bare(word, following) else word for word, following in pairs]


def order_gestures(arguments: list[str]) -> list[str]:
    """Turn --click, --fill and --upload into --do, since the parser keeps no order between flags."""
    if not {"--fill", "--upload"} & {word.partition("=")[0] for word in arguments}:
        return arguments
    found, words = [], iter(arguments)
    for word in words:
        name, equals, value = word.partition("=")
        keys = {"--click": ["click"], "--fill": ["fill", "text"], "--upload": ["upload", "file"]}.get(name)
        if keys:
            values = [*([value] if equals else []), *islice(words, len(keys) - len(equals))]
            if len(values) < len(keys):
                raise InputError(f"{name} takes {' and '.join(['a selector', *(f'a {key}' for key in keys[1:])])}.")
        found += ["--do", json.dumps(dict(zip(keys, values, strict=True)))] if keys else [word]
    return found


def _parameter(field: Field[Any], kind: type[Request]) -> Parameter:
    """Make a parameter whose default is None, so that the request's own default applies to an absent flag."""
    flag: Flag = field.metadata["flag"]
    about: dict[str, Any] = {
        "help": kind.helps.get(field.name, flag.help),
        "hidden": field.name in kind.unlisted or not flag.help,
    }
    parser = (partial(Option, flag.name) if flag.name else Argument)(metavar=flag.metavar, show_default=False, **about)
    value_type, default = (flag.kind, Parameter.empty) if field.default is MISSING else (flag.kind | None, None)
    return Parameter(field.name, Parameter.KEYWORD_ONLY, default=default, annotation=Annotated[value_type, parser])
