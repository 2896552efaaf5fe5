"""A bisect's answer, and the builds that it tried."""

import re
from collections.abc import Iterator, Sequence

from ortmem.analysis.compare.bisection import Bisection
from ortmem.analysis.compare.symptoms import LEVELS, level_title
from ortmem.render.blocks import (
    Block,
    Code,
    Findings,
    Headline,
    Item,
    Reach,
    Row,
    Section,
    Table,
    Text,
    Tone,
    is_external,
)
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.record import Record
from ortmem.util.text import shortened
from ortmem.views.trial import link_to

CONCLUSION = Bisection
_TONES: dict[str, Tone] = {"good": "good", "bad": "bad"}
_LONGEST_REASON = 300
"""Characters of the reason why a build was skipped. Its trial has the whole error."""
_LONGEST_SUBJECT = 40
"""Characters of a commit's subject, which shares a table cell with the hash."""
_MOST_PACKAGES = 12
"""Changed packages that are named. One upgrade can change hundreds in a lock file."""
_LINES_OF_CHANGES = 7
"""What the terminal's first screen has left for the differences between the pair."""


def show(found: Bisection, records: Sequence[Record]) -> Iterator[Block]:
    yield Headline(_shortened_hashes(_headline(found)))
    upstream = (
        [Item("The commits between them are upstream.", link=Text("Compare", link=found.compare))]
        if is_external(found.compare)
        else []
    )
    yield Section("", [Findings([*(_shortened_hashes(text) for text in _answer(found)), *upstream])])
    if found.follow_up:
        yield Section(_purpose_of_follow_up(found), [Code(found.follow_up)])
    # Where a change has causes, they give its figure too, so its own sentence is left out.
    changed = [text for each in found.changes for text in each.details or [each.text]]
    if locked := [f"{name} {then or 'none'} → {now or 'none'}" for name, (then, now) in found.locked.items()]:
        more = f", and {len(locked) - _MOST_PACKAGES} more" if locked[_MOST_PACKAGES:] else ""
        changed.append(f"In the lock file: {'; '.join(locked[:_MOST_PACKAGES])}{more}.")
    yield from [Section("What is different in the bad one", [Findings(changed, _LINES_OF_CHANGES)])] if changed else ()
    rows = []
    for turn, stop in sorted(enumerate(found.path, 1), key=lambda entry: found.age(entry[1].version)):
        side = stop.side or ("skipped" if stop.reason else "bad" if found.both_leak else "")
        figure = stop.figure + (f": {shortened(stop.reason, _LONGEST_REASON)}" if stop.reason else "")
        has_log = any(each.id == stop.trials[0] and _did_not_build(each) for each in records)
        figure += f"\nIts log is trials/{stop.trials[0]}/build.log" if has_log else ""
        subject = shortened(found.subjects.get(stop.version, ""), _LONGEST_SUBJECT)
        cells: list[str | Text] = [
            Text(
                f"{_shortened_hashes(stop.version)} {subject}".strip(),
                link=link_to(stop.trials[0]),
            ),
            str(turn),
            Text(side, _TONES.get(side, "doubt")),
            figure,
        ]
        rows.append(Row(cells, "strong" if stop.version in found.chronological else ""))
    headings = ["commit" if found.commits else found.package or "version", "tried", "side", "figure"]
    reach = Reach.MARKDOWN if found.outcome == "found" or found.both_leak else Reach.TERMINAL
    yield Section("The path, oldest first", [Table(headings, rows, words=[0, 2, 3])], reach=reach)
    if found.reproduce:
        is_crowded = any(each.details for each in found.changes) or (found.changes and found.follow_up)
        yield Section("Reproduce", [Code(found.reproduce)], reach=Reach.MARKDOWN if is_crowded else Reach.TERMINAL)


def _headline(found: Bisection) -> str:
    if found.both_leak:
        return f"Both ends leak: {' and '.join(found.ends)}"
    if found.outcome != "found":
        return "The ends do not differ" if found.outcome == "no-difference" else "An end could not be measured"
    older, newer = found.chronological
    where = (
        f"between {older} and {newer}"
        if found.suspects
        else f"with {f'{found.package} ' if found.package else ''}{newer}"
    )
    return f"Bisect: {_symptom(found)} {'came' if newer == found.bad else 'ended'} {where}"


def _answer(found: Bisection) -> Iterator[str]:
    first, last = found.path[0].version, found.path[1].version
    if found.outcome == "unmeasured":
        unusable = " and ".join(stop.version for stop in found.path if stop.reason)
        yield f"{unusable} could not be measured, so the ends cannot be compared. Choose an end that runs."
        return
    if found.both_leak:
        yield from (f"{version} {found.figure(version)}." for version in found.ends)
        yield f"A bisect needs a clean end. To find where the leak began, give --good a build before {found.ends[0]}."
        yield from _known_fix(found)
        return
    if found.outcome == "no-difference":
        yield f"{first} and {last} do not differ, so there is nothing to bisect."
        return
    older, newer = found.chronological
    if found.swapped:
        yield f"The ends were the other way round: {first} is the bad one, and {last} the good one."
    if found.suspects:
        where = f"one of {', '.join(found.suspects)} (not measured) or {newer}"
        yield f"It {'came' if newer == found.bad else 'ended'} with {where}."
    for version in (older, newer):
        date = f" ({found.dates[version][:10]})" if version in found.dates else ""
        date += f' "{found.subjects[version]}"' if version in found.subjects else ""
        yield f"{'Bad' if version == found.bad else 'Good'}: {version}{date}, {found.figure(version)}."
    if skipped := [f"{stop.version} ({stop.figure})" for stop in found.path if stop.reason]:
        yield f"Skipped: {', '.join(skipped)}."
    if found.doubt:
        yield found.doubt
    elif found.commits:
        yield f"See what it changed: git diff {older} {newer}"
    elif newer == found.good:
        yield f"Upgrade to {newer}."
    else:
        stay = f"Pin {found.package} to {older}" if found.package else f"Stay on {older}"
        yield f"{stay}, or move to a later version without the problem."
        yield from _known_fix(found)


def _known_fix(found: Bisection) -> Iterator[str]:
    if found.fixed_in:
        yield f"In ortmem's own measurements of ort-web, such a leak is fixed in {found.fixed_in}."


def _purpose_of_follow_up(found: Bisection) -> str:
    if found.outcome == "no-difference" and not found.both_leak:
        return "To see whether something came and went between them"
    if found.fixed_in in found.versions_to_try:
        return f"To check that {found.fixed_in} fixes it for you"
    return "To look for a later fix"


def _symptom(found: Bisection) -> str:
    """The symptom with each meter's title in place of its name, which is what is stored."""
    return " ".join(level_title(word) if word in LEVELS else word for word in (found.symptom or "").split())


def _shortened_hashes(text: str) -> str:
    return re.sub(r"\b([0-9a-f]{7})[0-9a-f]{33,57}\b", r"\1", text)


def _did_not_build(record: Record) -> bool:
    return isinstance(record.trial, AppTrial) and bool(record.trial.app.built and record.trial.app.built.failure)
