"""Advice as sentences and a ranking."""

from collections.abc import Iterator, Sequence
from statistics import median

from ortmem.render.blocks import Block, Code, Findings, Headline, Reach, Row, Section, Table, Text, Tone
from ortmem.schema.meter import IDLE_CPU, RENDERER_RSS, WASM_LIVE, WASM_SIZE
from ortmem.schema.meters import METERS, format_value
from ortmem.schema.record import Record
from ortmem.util.units import counted, format_milliseconds, format_size
from ortmem.verbs.advise.handover import FOLDER, ISOLATED_LOADER, LOADER, PADDED_LOADER
from ortmem.verbs.advise.outputs import HALF_PRECISION_FACTOR
from ortmem.verbs.advise.ranking import RANKED, Advice, Times, Variant, change, change_at_rest, effect
from ortmem.verbs.advise.remedies import PADDED, REMEDIES
from ortmem.views.trial import link_to

CONCLUSION = Advice
_LINES_OF_REMEDIES = 6
"""What the terminal's first screen has left for the effects of the other remedies."""
_SAME_SPEED = 0.15
"""Times that differ by less than this share count as equal, since a shared machine moves them by as much."""


def show(advice: Advice, records: Sequence[Record]) -> Iterator[Block]:
    meters = [meter for meter in RANKED if any(meter in variant.peak for variant in advice.variants)]
    rows = []
    for variant in advice.variants:
        role = (
            "best" if variant.name == advice.best else "as you load it now" if variant.name == advice.baseline else ""
        )
        name = Text(variant.name.replace("+", " + "), link=link_to(variant.trial), note=role)
        peaks = [format_size(variant.levels[meter]) if meter in variant.peak else "-" for meter in meters]
        tone: Tone = "strong" if variant.name == advice.best else "" if variant.outputs == "equal" else "muted"
        rows.append(Row([name, *peaks, _time(variant.load_ms), _time(variant.run_ms), _state(variant)], tone))
    titles = [METERS[meter].column_title + _when(meter, advice.variants) for meter in meters]
    headings = ["variant", *titles, "load", "run", "outputs"]
    yield Headline(_headline(advice))
    sentences = [*_guessed_sizes(records), *_sentences(advice)]
    yield Section("", [Findings(sentences), Findings(list(_remedies(advice)), _LINES_OF_REMEDIES)])
    if advice.profile_command:
        yield Section("To see where it leaks", [Code(advice.profile_command)])
    yield Section(
        "Variants by peak memory", [Table(headings, rows), Findings(list(_further(advice)))], reach=Reach.MARKDOWN
    )


def _headline(advice: Advice) -> str:
    if advice.best is None:
        return "No advice: no variant could be checked"
    base, best = advice.named(advice.baseline), advice.named(advice.best)
    if best is base:
        tried = [each for each in advice.variants if each.remedies]
        failed = [each.name for each in tried if each.outputs == "unchecked"]
        if not failed:
            return "No remedy does better than the baseline"
        if len(failed) == len(tried):
            return f"No advice: {', '.join(failed)} could not be tried"
        return f"No remedy that ran does better than the baseline, and {', '.join(failed)} could not be tried"
    if not base.peak:
        return f"With {_titles(best.remedies)}, the model runs, in {format_size(best.peak[WASM_SIZE])}"
    return f"Use {_titles(best.remedies)}: {_changes(base, best) or 'a slightly lower peak'}"


def _guessed_sizes(records: Sequence[Record]) -> list[str]:
    """Every variant gets the same inputs, so the first that ran says which sizes were guessed."""
    said = (record.result.sentences_of("guessed-shapes", "other-shapes") for record in records)
    return next(filter(None, said), [])


def _sentences(advice: Advice) -> Iterator[str]:
    base = advice.named(advice.baseline)
    if not base.peak:
        yield f"The baseline ended as {base.verdict}. {base.reason}"
    if advice.best not in (None, advice.baseline):
        yield from _in_the_application(advice, advice.named(advice.best or ""))
        yield _cost(advice, advice.named(advice.best or ""))
    if advice.best in (None, advice.baseline):
        yield from _rejected(advice)
    if advice.best and advice.named(advice.best).verdict == "leak":
        yield f"{advice.best} leaks as it runs."
    yield from _padding(advice, base)
    if advice.best is not None:
        yield from _doubts(advice)
        yield from _budgets(advice, advice.named(advice.best))
    if advice.files:
        yield f"The model is in {FOLDER}/ of the results, with {LOADER}, which loads it."


def _further(advice: Advice) -> Iterator[str]:
    yield from _compiler(advice, advice.named(advice.baseline))
    if advice.best is not None:
        yield from _rejected(advice) if advice.best != advice.baseline else ()
        yield (
            f"Outputs are equal when each float is within {advice.tolerance:g} of its magnitude in {advice.reference} "
            f"({advice.tolerance * HALF_PRECISION_FACTOR:g} for float16), and all else is the same."
        )
        yield from _prospects(advice)


def _in_the_application(advice: Advice, best: Variant) -> Iterator[str]:
    if proof := advice.in_the_application:
        before, after = proof.before, proof.after
        left_out = [name for name in best.remedies if name not in proof.remedies]
        yield (
            f"In the application, with {_titles(proof.remedies)}, the tab went from {format_size(before.at_rest)} to "
            f"{format_size(after.at_rest)} at rest, and its peak from {format_size(before.peak)} to "
            f"{format_size(after.peak)}."
            + (f" Not tried there, since it takes other code: {_titles(left_out)}." if left_out else "")
        )


def _cost(advice: Advice, variant: Variant) -> str:
    """A time is slower only if it was so in every turn."""
    before, after = (_times(advice, each) for each in (advice.named(advice.baseline), variant))
    pairs = {"a run": (before.run_ms, after.run_ms), "loading": (before.load_ms, after.load_ms)}
    slower = [
        f"{what} takes {_time(median(new))} in place of {_time(median(old))}"
        for what, (old, new) in pairs.items()
        if old and new and min(new) > max(old) and median(new) > (1 + _SAME_SPEED) * median(old)
    ]
    lost = [f"you give up {REMEDIES[name].cost}" for name in variant.remedies if REMEDIES[name].cost]
    turns = len(after.run_ms)
    method = f" Each time is the median of {turns} turns." if turns > 1 else ""
    if slower or lost:
        return f"What that costs: {'; '.join([*lost, *slower])}.{method if slower else ''}"
    run = _time(median(after.run_ms) if after.run_ms else None)
    if not before.run_ms:
        return f"A run then takes {run}. The baseline has no time to compare that with."
    return f"That costs no speed that was measured: a run takes {run} against {_time(median(before.run_ms))}.{method}"


def _times(advice: Advice, variant: Variant) -> Times:
    load, run = ([ms] if ms else [] for ms in (variant.load_ms, variant.run_ms))
    return advice.times.get(variant.name) or Times(load_ms=load, run_ms=run)


def _remedies(advice: Advice) -> Iterator[str]:
    base = advice.named(advice.baseline)
    best = advice.named(advice.best) if advice.best else base
    alone = [each for name in REMEDIES for each in advice.variants if each.remedies == [name]]
    equal = [variant for variant in alone if variant.outputs == "equal" and base.peak]
    for variant in equal:
        if (found := effect(base, variant)) != "nothing" and variant is not best:  # the headline has that one
            yield f"{'Helps' if found == 'helps' else 'Hurts'}: {_titles(variant.remedies)}; {_changes(base, variant)}."
    inert = [variant.name for variant in equal if effect(base, variant) == "nothing"]
    if together := [name for name in inert if name in best.remedies and len(best.remedies) > 1]:
        yield f"Helps only together with the others: {_titles(together)}."
    if nothing := [name for name in inert if name not in together]:
        yield f"Did nothing: {_titles(nothing)}."
    if best is not base and (rejected := [each.name for each in advice.variants if each.reason and each is not base]):
        yield f"Rejected: {', '.join(rejected)}. The report and --verbose say why."


def _rejected(advice: Advice) -> Iterator[str]:
    for variant in advice.variants:
        if variant.peak and variant.reason:
            yield f"Rejected: {variant.name}. {variant.reason}"
        elif variant.reason and variant.name != advice.baseline:
            yield f"{variant.name} is {variant.verdict}. {variant.reason}"


def _compiler(advice: Advice, base: Variant) -> Iterator[str]:
    if base.ranked_by == RENDERER_RSS:
        yield "The variants are ranked by the peak of the tab's process, which includes the browser's compiler."
    for variant in advice.variants:
        if variant.download:
            plain_size, gzipped = map(format_size, variant.download)
            idle = variant.peak.get(IDLE_CPU)
            used = "" if idle is None else f" After the work it used {idle / 1000:.1f} s of CPU time."
            yield f"{variant.name} downloads {plain_size} of wasm, or {gzipped} with gzip.{used}"


def _padding(advice: Advice, base: Variant) -> Iterator[str]:
    padded = next((each for each in advice.variants if each.remedies == [PADDED] and each.outputs == "equal"), None)
    if padded and f"{FOLDER}/{PADDED_LOADER}" in advice.files and effect(base, padded) == "helps":
        cost = _cost(advice, padded)
        yield f"To keep the GPU providers, load the padded file with {FOLDER}/{PADDED_LOADER}. {cost}"


def _doubts(advice: Advice) -> Iterator[str]:
    for what, why in advice.unmeasured.items():
        yield f"Not measured: {what}. {why}"
    if advice.blank_outputs:
        yield "The outputs are all zero or not finite, so their being equal says little. Give real inputs with --input."
    if any(variant.name == "bytes" and variant.outputs == "different" for variant in advice.variants):
        yield "The same graph gave other outputs when it was loaded from bytes, so the model is not deterministic."


def _budgets(advice: Advice, best: Variant) -> Iterator[str]:
    def meets(variant: Variant, meter: str) -> bool:
        return (
            variant.outputs == "equal" and variant.peak.get(meter, advice.budgets[meter] + 1) <= advice.budgets[meter]
        )

    for meter, limit in advice.budgets.items():
        budget = f"The budget of {format_value(meter, limit)} for {METERS[meter].title}"
        if meter not in best.peak:
            yield f"{budget} could not be checked: that meter was not read."
        elif meets(best, meter):
            yield f"{budget} is met: {best.name} peaks at {format_value(meter, best.peak[meter])}."
        else:
            other = next((variant.name for variant in advice.variants if meets(variant, meter)), "No variant")
            peak = format_value(meter, best.peak[meter])
            yield f"{budget} is not met: {best.name} peaks at {peak}. {other} meets it."


def _prospects(advice: Advice) -> Iterator[str]:
    for name, fit in advice.capacity.items():
        room = f"{counted(fit.sessions, 'session')} of {name} in {format_size(fit.limit)}"
        if fit.sessions == fit.measured:
            yield f"There is room for {room}."
        else:
            yield f"There is room for about {room}: each of {fit.measured} kept took {format_size(fit.each)} more."
    if found := advice.isolation:
        yield (
            f"If memory should come back after use, isolate the session with {FOLDER}/{ISOLATED_LOADER}. The renderer "
            f"then went from {format_size(found.before)} to {format_size(found.held)}, and on release to "
            f"{format_size(found.after)}."
        )


def _state(variant: Variant) -> str:
    if not variant.peak:
        return variant.verdict
    return variant.outputs + (f", {variant.verdict}" if variant.verdict != "clean" else "")


def _when(meter: str, variants: Sequence[Variant]) -> str:
    """Live wasm memory is given at rest, except in results of earlier releases, which have only its peak."""
    return " at rest" if meter == WASM_LIVE and any(each.live_at_rest for each in variants) else ""


def _time(ms: float | None) -> str:
    return "-" if ms is None else format_milliseconds(ms)


def _titles(remedies: Sequence[str]) -> str:
    *others, last = (REMEDIES[name].title for name in remedies)
    return f"{', '.join(others)} and {last}" if others else last


def _changes(before: Variant, after: Variant) -> str:
    changes = [
        f"{METERS[meter].title}{_when(meter, [before])} from {format_size(before.levels[meter])} to "
        f"{format_size(after.levels[meter])}"
        for meter in RANKED
        if change(before, after, meter)
    ]
    if before.tab_at_rest and after.tab_at_rest and change_at_rest(before, after):
        sizes = f"from {format_size(before.tab_at_rest)} to {format_size(after.tab_at_rest)}"
        changes.insert(0, f"{METERS[RENDERER_RSS].title} at rest {sizes}")
    return ", ".join(changes)
