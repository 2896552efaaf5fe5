"""What a tab's memory consists of, and the sessions in it."""

from collections.abc import Iterator, Sequence

from ortmem.render.blocks import Block, Reach, Row, Section, Table, Text
from ortmem.schema.inventory import Breakdown, Part, title_of
from ortmem.schema.record import PAGE, Record, Result
from ortmem.util.groups import grouped
from ortmem.util.units import format_size
from ortmem.views.first_screen import bytes_to_win, savings_told

_ROWS_ON_THE_TERMINAL = 4
_ABOUT_SIZE = ("over-budget", "out-of-memory", "crash")


def size_in_a_headline(record: Record) -> str:
    """A sentence with a full stop before it and none after it. Empty if the size was not measured, or is not asked."""
    result, tab = record.result, record.result.breakdown
    if not (tab and result.sentences_of("account")) or result.verdict == "error":
        return ""
    ending, savings = record.observed.ending, savings_told(result)
    if ending and ending.cause == "over-budget":  # the first finding has the size at which the tab was stopped
        return ""
    size = f". The tab {'took' if ending else 'takes'} {format_size(tab.total)}"
    if not savings:
        return size
    # Two savings together may give less than their sum, so no total is claimed.
    best = bytes_to_win(savings[0])
    is_measured = any(each.measured and each.bytes == best for each in result.savings)
    amount = f"{'' if is_measured else 'about '}{format_size(best)}"
    if len(savings) > 1:
        return f"{size}, and the best of {len(savings)} fixes saves {amount}"
    return f"{size}, and {amount} of that can be saved"


def largest_parts(record: Record) -> Iterator[Block]:
    """For the terminal, if the tab is large: twice the size of an empty one, or too large to go on.

    A tab that has died of a leak could not be read any more, so its parts would say less than the leak does.
    """
    result, tab = record.result, record.result.breakdown
    if not (tab and result.sentences_of("account")) or result.verdict == "error":
        return
    empty = sum(part.bytes for part in tab.parts if part.kind == "empty-tab")
    unexplained = sum(part.bytes for part in tab.parts if part.kind == "unexplained")
    if (tab.total < 2 * empty and result.verdict not in _ABOUT_SIZE) or (result.leaks and 2 * unexplained > tab.total):
        return
    alike = grouped(tab.parts, lambda part: title_of(part, result.sessions))
    sizes = sorted(
        ((sum(part.bytes for part in parts), title + _in_sessions(parts)) for title, parts in alike.items()),
        reverse=True,
    )
    rows = [Row([title, format_size(size)]) for size, title in sizes[:_ROWS_ON_THE_TERMINAL]]
    if rest := sum(size for size, _ in sizes[_ROWS_ON_THE_TERMINAL:]):
        rows.append(Row(["all the rest", format_size(rest)]))
    heading = "Where the memory was at the last sample" if record.observed.ending else "Where the memory is"
    yield Section("", [Table([heading, "size"], rows)], is_brief=True)


def _in_sessions(parts: Sequence[Part]) -> str:
    return f", in {len(parts)} sessions" if len(parts) > 1 and parts[0].kind == "session" else ""


def _parts_table(tab: Breakdown, result: Result) -> Table:
    def title(part: Part) -> str:
        session = f", session {part.session}" if part.session and len(result.sessions) > 1 else ""
        return (
            title_of(part, result.sessions) + session + ("" if part.source in (None, PAGE) else f", in {part.source}")
        )

    largest = max(1, *(part.bytes for part in tab.parts))
    rows = [Row([Text(title(part), bar=part.bytes / largest), format_size(part.bytes)]) for part in tab.parts]
    return Table(["part", "size"], rows)


def tab_blocks(record: Record) -> Iterator[Block]:
    tab, sessions = record.result.breakdown, record.result.sessions
    if tab and tab.parts:
        reach = Reach.MARKDOWN if record.result.sentences_of("account") else Reach.PAGE
        yield Section(f"Where the tab's {format_size(tab.total)} are", [_parts_table(tab, record.result)], reach=reach)
    rows = [
        Row(
            [
                Text(f"{number}. {each.model}", note=f"{format_size(each.model_bytes)}, CRC-32 {each.crc32}"),
                Text(each.line.place if each.line else "-", note=each.source),
                each.provider,
                Text(
                    f"{len(each.shapes)}",
                    note="; ".join(f"{name} {shape}" for name, shape in list(each.shapes.items())[:4]),
                ),
                "-"
                if each.live_bytes is None
                else format_size(each.live_bytes) + ("" if each.is_alive else "\nreleased"),
            ]
        )
        for number, each in enumerate(sessions, 1)
    ]
    table = Table(["model", "made at", "provider", "inputs", "live memory"], rows, words=range(4))
    yield from [Section("Sessions", [table], reach=Reach.MARKDOWN)] if rows else ()
