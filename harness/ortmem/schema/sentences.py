"""The words for each code of finding.

A sentence is one or more parts. After the first, a part is left out if one of its figures is missing. After a colon,
a figure names its form: one of `_FORMS`, `value` for the unit of the finding's meter, `if` for nothing, or else a noun
to count with.
"""

from collections.abc import Callable, Mapping
from string import Formatter
from typing import Any

from ortmem.schema.meters import format_value
from ortmem.util.units import counted, format_count, format_milliseconds, format_size

_PER_STEP = (" per ", "{failing:if}failed ", "step", ", in {source} ({script})", ".")

_SENTENCES: dict[str, tuple[str, ...]] = {
    "text": ("{text}",),
    # The verdict, and how far it reaches.
    "clean": ("No leak", " in {meters:list}", " over {steps:step}."),
    "over-budget": ("{meter} peaked at {peak:value}, over its budget of {limit:value}.",),
    "too-early": ("Too early to tell after {steps:step}: the first {warmup:count} are warm-up. Run more.",),
    "too-short": ("{steps:step} cannot tell a leak from a one-off in {meters:list}. Raise --steps, or leave it out.",),
    "unclear": (
        "{meter} changed by {rise:value} over {steps:step}, neither steadily nor to a level that it stays at.",
        "{slowing:if} It is slowing, as a cache that fills does.",
        " Try --steps {suggested}.",
    ),
    "blind": ("Not measured, so a leak there would go unseen: {meters:list}. The reason: {reason}.",),
    "opaque": (
        "Live bytes were not measured in {size:size} of linear memory, whose allocator is not Emscripten's dlmalloc.",
        "{unchanged:if} It was the same size after warm-up.",
        " It was {before:size} after warm-up.",
        "{can_waive:if} To judge the rest without it, name the meters to judge.",
    ),
    "by-hand": (
        "A page opened by hand cannot read JavaScript memory, so a leak there would go unseen. Nor can it force a "
        "collection, so a dropped GPU buffer or wasm memory counts until the next. `ortmem run` has neither limit.",
    ),
    "watched": ("A step is {milliseconds:duration} of watching.",),
    "restless": ("The page did not come to rest before {samples:sample}, which may have caught it at work.",),
    "uncaught": ("The page threw an error that it did not catch, so it may not have done its work: {error}",),
    "nothing-found": (
        "No WebAssembly memory or WebGPU device was found. If the page should have one, check the action.",
    ),
    # Leaks.
    "pile-up": (
        "{count:count} {noun}",
        "{is_one:if} was",
        "{are_several:if}s were",
        " never {ended} ({rate:count} per step). The fault is the application's. {remedy}",
    ),
    "wasm-leak": ("{who} leaks {rate:size}", " ({blocks:block})", " of wasm memory", *_PER_STEP),
    "wasm-blocks-leak": ("{who} leaks {rate:block} of wasm memory", *_PER_STEP),
    "stack-leak": (
        "{who} leaks {rate:size} of wasm stack",
        *_PER_STEP,
        " The heap does not show this. It happens when runs overlap: await each run() before the next.",
    ),
    "runtime-leak": ("{who} leaks {rate:value} of {title}", *_PER_STEP),
    "malloc-leak": ("{runtime} leaks {rate:size} of malloc memory", *_PER_STEP[:3], ", with no browser."),
    "javascript-leak": (
        "The page keeps {rate:value} of {title}",
        *_PER_STEP,
        "{is_unexplained:if} Look for what keeps a reference: a list, a map, a listener.",
    ),
    "growth": ("Growth in {title}: {rate:value}", *_PER_STEP),
    "survivors": (
        "The blocks that survive each step: {sizes:sizes}",
        "{has_more:if}, and less of other sizes",
        ".",
        " They mention {strings:quotes}.",
        "{can_profile:if} `ortmem profile` gives their stacks.",
    ),
    "runtime-at-fault": (
        "No sessions, workers or outputs pile up, so unless the {own_code} allocates this itself, the fault is the "
        "runtime's. Try another version",
        "{has_flag:if} with --ort",
        ".",
    ),
    "limit": ("At this rate {event} after about {steps:roughly} more steps.",),
    "expected-error": ("Each step fails with: {error}",),
    # Growth that is no leak.
    "settled": ("{meter} rose by {rise:value} and then stayed within bounds, as a cache does. That is not a leak.",),
    "not-judged": ("Note: {meter} grows by {rate:value} a step, which does not count towards this verdict.",),
    "process-grows": (
        "Note: {meter} grows by {rate:size} a {step}, which no other meter explains. ",
        "{in_browser:if}The browser keeps compiled code and freed pages",
        "{in_python:if}The C library keeps freed pages",
        "{has_playwright:if}, and response bodies for Playwright",
        ", so that alone is not called a leak.",
    ),
    "reloads": ("Over {reloads:reload} the renderer went from {first:size} to {last:size}.",),
    # Levels.
    "allocations": (
        "A step makes {allocations:allocation} ({size:size}) and {frees:free}",
        "; the busiest makes {busiest:count}",
        ". Allocations less frees match the heap walk",
        "{is_exact:if} exactly",
        " to within {residual:block}",
        ".",
    ),
    "allocations-unmeasured": ("Allocations were not measured: {reason}.",),
    "high-water": (
        "{freed_by} freed {freed:size} inside the heap, leaving {live:size} live. Linear memory stays at {size:size} "
        "because it cannot shrink: a high-water mark, and the free part is used again.",
    ),
    "mostly-free": (
        "Only {live:size} of {size:size} of linear memory is live. The rest is a high-water mark: it is free for ort "
        "to use, but linear memory cannot shrink.",
    ),
    "fragmented": (
        "The heap is fragmented: {holes:size} lie in holes between live blocks",
        ", and they grow by {rate:size} a step",
        ". A request over {largest:size} makes linear memory grow.",
    ),
    "given-back": (
        "{workers:worker} held {size:size} of linear memory",
        "{is_past_limit:if}, more than one wasm memory can",
        ". With them ended, the renderer went from {held:size} to {end:size}; it began at {start:size}.",
    ),
    "footprint": (
        "Creating a session grew the process by {peak:size} at its peak, and by {created:size}",
        " ({created_live:size} live)",
        " at rest. After the last release it is {end:size}",
        " ({end_live:size} live)",
        " above where it began.",
    ),
    "reported": ("The workload reports: {figures:figures}.",),
    # Early ends.
    "ended": ("{error}",),
    "thrown": ("{where} failed: {error}",),
    "no-provider": ("The {provider} provider cannot start here. {remedy}",),
    "model-too-new": (
        "{runtime} cannot run this model: its format, opset, operators or types are newer than the build or unknown "
        "to it. Try a later version, or export with an older opset.",
    ),
    "stack-overflow": ("The wasm stack overflowed into ort's own data, which broke the runtime.",),
    "stuck": (
        "",
        "{in_browser:if}The page is spinning or waits for a promise that never settles. ",
        "If it is only slow, raise --timeout.",
    ),
    "outside-wasm": (
        "The memory is outside the wasm heap, which was {size:size}: it is in JavaScript, on the GPU, or the "
        "browser's own, as when V8 compiles a very large wasm function.",
    ),
    "inside-wasm": ("Most of it is wasm linear memory, which had reached {size:size}.",),
    "sessions-fitted": ("{sessions:session} fitted, then: {error}",),
    "ran-out": ("Memory ran out: {error}",),
    "tensor-too-large": ("A tensor would take 4 GiB or more, which no wasm memory holds. Use smaller inputs.",),
    "heap-at-the-end": (
        "Linear memory reached {size:size} ({size:count} bytes)",
        " of a declared limit of {limit:size}",
        ": {live:size} live and {free:size} in holes, of which the largest is {largest:size}.",
    ),
    "guessed-inputs": ("ortmem guessed inputs, and the model may need others. Set them with:{inputs:lines}",),
    # Profiles and advice.
    "leaking-stacks": (
        "The leaking stacks add up to {size:size} ({blocks:block}) per step. The most, {most:size}, comes from {site}.",
    ),
    "latency": (
        "A run takes {median:duration} at the median, {p99:duration} at the 99th percentile and {max:duration} at "
        "most, over {runs:run} of the untouched binary.",
    ),
    "peak-live": ("Live wasm memory peaks at {peaks:peaks}", "; between calls, the most was {sampled:size}", "."),
    "remedy": (
        "With {name}: {allocations:allocation} per step, ",
        "{is_same:if}no change",
        "{more:count} more",
        "{fewer:count} fewer",
        ".",
    ),
    "unmeasured": ("Not measured: {part}. {reason}",),
    "rejected": ("Rejected. {reason}",),
}

_FORMS: dict[str, Callable[[Any], str]] = {
    "": str,
    "if": lambda _: "",
    "size": format_size,
    "count": format_count,
    "duration": format_milliseconds,
    "roughly": lambda count: f"{int(float(f'{count:.2g}')):,}",
    "list": ", ".join,
    "quotes": lambda texts: ", ".join(f'"{text}"' for text in texts),
    "lines": lambda lines: "".join(f"\n  {line}" for line in lines),
    "sizes": lambda sizes: ", ".join(f"{format_count(count)} of {format_size(size)}" for size, count in sizes),
    "figures": lambda figures: "; ".join(f"{figure:,} {name}" for name, figure in figures.items()),
    "peaks": lambda peaks: " and ".join(f"{format_size(size)} inside a {name}" for name, size in peaks.items()),
}


def render(code: str, figures: Mapping[str, Any]) -> str:
    """A finding's sentence."""
    words = []
    for index, part in enumerate(_SENTENCES[code]):
        pieces = list(Formatter().parse(part))
        if index and any(name and figures.get(name) is None for _, name, _, _ in pieces):
            continue
        for text, name, form, _ in pieces:
            words.append(text)
            if name and form == "value":
                words.append(format_value(figures["meter"], figures[name]))
            elif name:
                words.append(_FORMS[form](figures[name]) if form in _FORMS else counted(figures[name], str(form)))
    return "".join(words)
