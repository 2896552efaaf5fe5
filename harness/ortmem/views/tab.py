"""What a tab's memory consists of, and the sessions in it."""

from collections.abc import Iterator

from ortmem.render.blocks import Block, Chart, Reach, Row, Section, Table, Text
from ortmem.schema.inventory import title_of
from ortmem.schema.record import PAGE, Record
from ortmem.util.units import format_size


def tab_blocks(record: Record) -> Iterator[Block]:
    tab, sessions = record.result.breakdown, record.result.sessions
    if tab:
        bars = [
            {
                "title": title_of(part, sessions)
                + (f", session {part.session}" if part.session and len(sessions) > 1 else "")
                + ("" if part.source in (None, PAGE) else f", in {part.source}"),
                "kind": part.kind,
                "bytes": part.bytes,
            }
            for part in tab.parts
        ]
        yield Section(f"The tab's {format_size(tab.total)}", [Chart("parts", lambda: bars)], reach=Reach.PAGE)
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
    table = Table(["model", "made at", "provider", "inputs", "live"], rows, words=range(4))
    yield from [Section("Sessions", [table], reach=Reach.PAGE)] if rows else ()
