"""Dimensions that an exporter has named by a sum of others, such as `past_sequence_length + 1`."""

import math
import re
from collections.abc import Collection, Mapping
from typing import NamedTuple

_TERM = re.compile(r"(?:(\d+)\s*\*\s*)?([A-Za-z_]\w*)(?:\s*\*\s*(\d+)|\s*//?\s*([1-9]\d*))?|(\d+)")


class Formula(NamedTuple):
    """A dimension as a linear function of others. `web/runner/feeds.js` evaluates it in the page."""

    parts: dict[str, float]
    """Each dimension that it follows, with its factor."""
    constant: int = 0

    def size(self, sizes: Mapping[str, int]) -> int:
        return math.floor(sum(factor * sizes[name] for name, factor in self.parts.items())) + self.constant


def formula_of(symbol: str, symbols: Collection[str]) -> Formula | None:
    """Parse a dimension's name as a formula, or return None.

    `symbols` are all dimension names of the model's inputs.
    """
    # An attention mask spans the cached tokens and the new ones, whatever its exporter wrote.
    if mask := re.fullmatch(r"total_(\w+)|past_(\w+) ?\+ ?1", symbol):
        new = mask[1] or mask[2]
        if new in symbols:
            return Formula({f"past_{new}": 1, new: 1})
    terms = [_TERM.fullmatch(term.strip()) for term in symbol.split("+")]
    if symbol.isidentifier() or not all(terms):
        return None
    parts = {term[2]: int(term[1] or term[3] or 1) / int(term[4] or 1) for term in terms if term and term[2]}
    return Formula(parts, sum(int(term[5]) for term in terms if term and term[5])) if parts else None


def formulas(symbols: Collection[str]) -> dict[str, Formula]:
    return {symbol: found for symbol in symbols if (found := formula_of(symbol, symbols))}


def with_parts(sizes: Mapping[str, int]) -> dict[str, int]:
    """Add the sizes of the dimensions that occur only inside formulas, by solving those formulas."""
    found = dict(sizes)
    for symbol, formula in formulas(sizes).items():
        for name, factor in formula.parts.items():
            rest = Formula({each: by for each, by in formula.parts.items() if each in found}, formula.constant)
            found.setdefault(name, max(0, round((sizes[symbol] - rest.size(found)) / factor)))
    return found
