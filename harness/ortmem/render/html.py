"""Blocks as one page that needs no network. `web/templates/report.html` lays them out, and Jinja escapes them."""

import re
from collections.abc import Iterator, Sequence
from functools import cache

from ortmem.render.blocks import Block, Chart, Headline, Section, as_item, as_text, is_external
from ortmem.util import templates
from ortmem.util.files import shipped

_SCRIPTS = ("ui/units", "ui/charts", "report/heap-map", "report/flame", "report/curves", "report/report")
_STYLES = ("ui/style", "report/report", "report/flame")


def render(blocks: Sequence[Block]) -> str:
    every = list(_flattened(blocks))
    anchors = {f"#{block.anchor}" for block in every if isinstance(block, Section) and block.anchor}
    has_charts = any(isinstance(block, Chart) for block in every)
    page = templates.render(
        "report.html",
        headline=next(block.text for block in blocks if isinstance(block, Headline)),
        blocks=blocks,
        kind_of=lambda block: type(block).__name__,
        can_follow=lambda link: link in anchors or is_external(link),
        as_text=as_text,
        as_item=as_item,
        styles=[_inline(_shipped(f"{name}.css")) for name in _STYLES],
        has_charts=has_charts,
    )
    # Added afterwards, since searching 4 MB of chart library for control characters takes longer than all the rest.
    return page.replace("<!-- scripts -->", _scripts() if has_charts else "")


def _flattened(blocks: Sequence[Block]) -> Iterator[Block]:
    for block in blocks:
        yield block
        yield from _flattened(block.blocks) if isinstance(block, Section) else ()


@cache
def _scripts() -> str:
    sources = (templates.plotly_script(), *(_shipped(f"{name}.js") for name in _SCRIPTS))
    return "\n".join(f"<script>{_inline(source)}</script>" for source in sources)


def _shipped(name: str) -> str:
    return (shipped("web") / name).read_text(encoding="utf-8")


def _inline(source: str) -> str:
    """A script or style sheet, in which nothing ends the element around it."""
    return re.sub(r"<(?=(?i:/script|/style|!--))", r"\\x3C", source)
