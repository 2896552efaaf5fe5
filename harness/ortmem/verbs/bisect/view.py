"""A bisect's answer, and the builds that it tried."""

from collections.abc import Iterator, Sequence

from semver import Version

from ortmem.analysis.compare.bisection import Bisection
from ortmem.analysis.compare.symptoms import LEVELS, level_title
from ortmem.render.blocks import Block, Code, Findings, Headline, Item, Row, Section, Table, Text, Tone, is_external
from ortmem.schema.record import Record
from ortmem.util.text import shortened
from ortmem.views.trial import link_to

CONCLUSION = Bisection
_TONES: dict[str, Tone] = {"good": "good", "bad": "bad"}
_LONGEST_REASON = 300


def show(found: Bisection, records: Sequence[Record]) -> Iterator[Block]:
    yield Headline(_headline(found))
    upstream = (
        [Item("The commits between them are upstream.", link=Text("Compare", link=found.compare))]
        if is_external(found.compare)
        else []
    )
    yield Section("", [Findings([*_answer(found), *upstream])])
    rows = []
    for turn, stop in sorted(enumerate(found.path, 1), key=lambda entry: Version.parse(entry[1].version)):
        side = stop.side or ("skipped" if stop.reason else "")
        figure = stop.figure + (f": {shortened(stop.reason, _LONGEST_REASON)}" if stop.reason else "")
        cells: list[str | Text] = [
            Text(stop.version, link=link_to(stop.trials[0])),
            str(turn),
            Text(side, _TONES.get(side, "doubt")),
            figure,
        ]
        rows.append(Row(cells, "strong" if stop.version in found.chronological else ""))
    yield Section("The path, oldest first", [Table(["version", "tried", "side", "figure"], rows, words=[0, 2, 3])])
    if found.reproduce:
        yield Section("Reproduce", [Code(found.reproduce)])


def _headline(found: Bisection) -> str:
    if found.outcome != "found":
        return "The ends do not differ" if found.outcome == "no-difference" else "An end could not be measured"
    older, newer = found.chronological
    where = f"between {older} and {newer}" if found.suspects else f"with {newer}"
    return f"Bisect: {_symptom(found)} {'came' if newer == found.bad else 'ended'} {where}"


def _answer(found: Bisection) -> Iterator[str]:
    first, last = found.path[0].version, found.path[1].version
    if found.outcome == "unmeasured":
        unusable = " and ".join(stop.version for stop in found.path if stop.reason)
        yield f"{unusable} could not be measured, so the ends cannot be compared. Choose an end that runs."
        return
    if found.outcome == "no-difference":
        yield (
            f"{first} and {last} do not differ, so there is nothing to bisect. Something may have come and gone "
            f"between them; to see, use: ortmem run --ort {first}..{last}"
        )
        return
    older, newer = found.chronological
    if found.swapped:
        yield f"The ends were the other way round: {first} is the bad one, and {last} the good one."
    where = f"one of {', '.join(found.suspects)} (not measured) or {newer}" if found.suspects else newer
    yield f"Followed {_symptom(found)}. It {'came' if newer == found.bad else 'ended'} with {where}."
    for version in (older, newer):
        date = f" ({found.dates[version][:10]})" if version in found.dates else ""
        yield f"{'Bad' if version == found.bad else 'Good'}: {version}{date}, {found.figure(version)}."
    if found.doubt:
        yield found.doubt
    elif newer == found.good:
        yield f"Upgrade to {newer}."
    else:
        yield f"Stay on {older}, or look for a later fix with `ortmem run --ort {newer}..latest`."


def _symptom(found: Bisection) -> str:
    """The JSON has it with the meter's name."""
    return " ".join(level_title(word) if word in LEVELS else word for word in (found.symptom or "").split())
