"""The pages' templates, and the chart library that they share."""

import re
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from ortmem.paths import shipped
from ortmem.text import printable
from ortmem.units import counted, format_size


def render(template: str, /, **values: Any) -> str:
    """A page, with every value escaped."""
    return printable(_environment().get_template(template).render(values))


def plotly_script() -> Path:
    """plotly.js, which the Python package carries."""
    return Path(str(files("plotly") / "package_data" / "plotly.min.js"))


def _prose(text: str) -> Markup:
    """A sentence, with what stands in backticks, and each flag, set as code."""
    return Markup(re.sub(r"`([^`\n]+)`|(?<!\S)(--[a-z][a-z-]*(?: \w+=\w+)?)", r"<code>\1\2</code>", str(escape(text))))


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(shipped("web") / "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"size": format_size, "counted": counted, "prose": _prose}
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment
