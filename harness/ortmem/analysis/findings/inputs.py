"""Findings about the inputs that ortmem guessed."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence

from ortmem.analysis.findings.case import Case
from ortmem.analysis.findings.phrases import indented_list
from ortmem.schema.findings import Finding, finding
from ortmem.schema.model_trials import HandTrial, ModelTrial
from ortmem.schema.refs import Feed
from ortmem.util.system import shell_join

_NOT_ABOUT_INPUTS = re.compile(
    r"Session (already started|mismatch)|invalid session|is missing in 'feeds'|shader|not implemented|"
    r"could not find an implementation|unsupported data type|enableGraphCapture",
    re.IGNORECASE,
)
_MOST_SCALES = 8
"""A float input with up to this many elements may be a list of scales, such as Resize takes."""
_MOST_SHOWN = 4
"""Further guessed sizes are only counted, to keep the sentence short."""
_SUGGESTED_SIZES = (100, 300, 2000)


def about_guesses(case: Case) -> Iterator[Finding]:
    """The shapes that ortmem chose because the user gave none. `generate` builds its own inputs, so it has none."""
    if not isinstance(case.trial, ModelTrial):
        return
    facts, model = case.observed.facts, case.trial.model
    for name, shapes in facts.items():
        if name.startswith("ran_with:"):
            flags = " ".join(_flag("--shape", input_name, dims) for input_name, dims in json.loads(shapes).items())
            for_what = " for the model" if name == "ran_with:model" else ""
            words = f"The shapes that ortmem guessed first{for_what} failed. The shapes that worked are `{flags}`."
            yield finding("other-shapes", words, flags=flags)
    told = list(dict.fromkeys(text for feed in model.feeds if feed.guessed_shape for text in _guessed(feed)))
    is_told = "ran_with:model" in facts or "figure:tokens generated" in facts
    if told and not model.name.startswith("generated:") and "run" in facts and not is_told:
        shown, more = told[:_MOST_SHOWN], len(told[_MOST_SHOWN:])
        listed = ", ".join(shown) + (f" and {more} more" if more else "")
        words = f"ortmem guessed these sizes: {listed}. Memory depends on them: set yours with --dim or --shape."
        yield finding("guessed-shapes", words, shapes=shown, more=more or None)


def _guessed(feed: Feed) -> list[str]:
    names = [feed.symbols[axis] for axis in feed.guessed_axes]
    if names and all(names):
        return [f"{feed.symbols[axis]}={feed.dims[axis]}" for axis in feed.guessed_axes]
    return [f"{feed.name} {feed.dims}"]


def about_failed_guesses(trial: ModelTrial, facts: Mapping[str, str], error: str) -> Iterator[Finding]:
    """If a guessed input can have caused the error, lists those inputs with flags that would change each guess."""
    tried: list[dict[str, list[int]]] = json.loads(facts.get("failed_shapes", "[]"))
    lines = []
    for feed in trial.model.feeds:
        # A live page has a field for each input's shape, and none for a named dimension.
        flags = _other_shape(feed, by_name=not isinstance(trial, HandTrial)) if feed.guessed_shape else []
        if _can_fail_by_value(feed):
            flags.append(_flag("--input", feed.name, [int(feed.fill != "constant" or not feed.value)]))
        if flags:
            lines.append(f"{feed.name} ({feed.type} {feed.dims}): {' '.join(flags)}")
    if lines and not _NOT_ABOUT_INPUTS.search(error):
        sizes = [str(max(shape)) for each in tried for shape in list(each.values())[:1]]
        words = "ortmem guessed inputs, and the model may need others."
        if sizes:
            words += f" These sizes failed too: {', '.join(sizes)}."
        words += f" Flags like these set them:{indented_list(lines)}"
        yield finding("guessed-inputs", words, inputs=lines, sizes=sizes or None)


def _other_shape(feed: Feed, *, by_name: bool) -> list[str]:
    axis = max(feed.guessed_axes or range(len(feed.dims)), key=lambda each: (feed.dims[each], each), default=None)
    if axis is None:
        return []
    size = next(each for each in _SUGGESTED_SIZES if each != feed.dims[axis])
    if by_name and (symbol := feed.symbols[axis]):
        return [_flag("--dim", symbol, [size])]
    return [_flag("--shape", feed.name, [*feed.dims[:axis], size, *feed.dims[axis + 1 :]])]


def _flag(flag: str, name: str, numbers: Sequence[int]) -> str:
    return shell_join([flag, f"{name}={','.join(map(str, numbers))}"])


def _can_fail_by_value(feed: Feed) -> bool:
    """Wrong indices, sizes or scales can make a run fail. The values of an image or an embedding cannot."""
    return feed.guessed_value and (not feed.type.startswith("float") or math.prod(feed.dims) <= _MOST_SCALES)
