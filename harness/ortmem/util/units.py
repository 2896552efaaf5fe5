"""Sizes as people type and read them."""

import re
from decimal import Decimal

from ortmem.util.errors import InputError

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB
MAX_SIZE = 2**50

_SIZE = re.compile(r"(\d+(?:\.\d*)?|\.\d+)\s*(?:([kmgt])(ib|b|i)?|b|bytes?)?", re.IGNORECASE)


def parse_size(text: str | int) -> int:
    """Bytes in a size. `MB` is decimal; `MiB`, `Mi` and a bare `M` are binary."""
    match = _SIZE.fullmatch(str(text).strip().replace("_", ""))
    if not match:
        raise InputError(f'"{text}" is not a size. Write it like 4096, 256MB, "256 MiB" or 1.5GiB.')
    number, prefix, suffix = match.groups()
    base = 1000 if (suffix or "").lower() == "b" else KIB
    power = "kmgt".index(prefix.lower()) + 1 if prefix else 0
    size = Decimal(number) * base**power
    if size > MAX_SIZE:
        raise InputError(f'"{text!s:.40}" is over 1,024 TiB, more than any memory. Check its unit.')
    return int(size)


def format_size(size: float) -> str:
    if abs(size) < 10 * KIB:
        return f"{format_count(size)} B"
    for unit, name in ((KIB, "KiB"), (MIB, "MiB"), (GIB, "GiB")):
        scaled = size / unit
        if abs(scaled) < 999.5 or unit == GIB:
            digits = 0 if abs(scaled) >= 99.95 else 1 if abs(scaled) >= 9.995 else 2
            return f"{scaled:.{digits}f} {name}"
    raise AssertionError


def format_count(count: float) -> str:
    return f"{count:,.2f}".rstrip("0").rstrip(".")


def counted(count: float, noun: str) -> str:
    plural = f"{noun[:-1]}ies" if noun.endswith("ry") else f"{noun}s"
    return f"{format_count(count)} {noun if count == 1 else plural}"


def format_milliseconds(milliseconds: float) -> str:
    if milliseconds >= 999.5:
        return f"{milliseconds / 1000:,.2f} s"
    return f"{milliseconds:.3g} ms" if milliseconds >= 1 else f"{milliseconds:.3f} ms"


def format_time(seconds: float) -> str:
    for unit, noun in ((86400, "day"), (3600, "hour"), (60, "minute")):
        if seconds >= 2 * unit:
            return counted(int(float(f"{seconds / unit:.2g}")), noun)
    return f"{format_count(float(f'{seconds:.2g}'))} s"


def format_roughly(count: float) -> str:
    return f"{int(float(f'{count:.2g}')):,}"
