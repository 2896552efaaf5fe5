"""The pages' templates, and the chart library that they share."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from ortmem.util.files import shipped
from ortmem.util.text import printable
from ortmem.util.units import counted, format_size


def render(template: str, /, **values: Any) -> str:
    return printable(_environment().get_template(template).render(values))


@cache
def plotly_script() -> str:
    from plotly.offline import get_plotlyjs

    return str(get_plotlyjs())


def _prose(text: str) -> Markup:
    """A finding, with what stands in backticks, each flag and each indented line set as code."""
    code = r"^ {2,}(.+)$|`([^`\n]+)`|(?<!\S)(--[a-z][a-z-]*(?: \w+=\w+)?)"
    return Markup(re.sub(code, r"<code>\1\2\3</code>", str(escape(text)), flags=re.MULTILINE))


def _breakable(text: str) -> Markup:
    """Lets a long path or name wrap between its parts, and not within a word."""
    return Markup("<wbr>").join(re.split(r"(?<=[/_.])(?=[A-Za-z])|(?<=[a-z]{3})(?=[A-Z][a-z])", text))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(shipped("web") / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"size": format_size, "counted": counted, "prose": _prose, "breakable": _breakable}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
