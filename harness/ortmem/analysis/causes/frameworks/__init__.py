"""The frameworks whose state and internals ortmem recognises. Each is one file, and a line here."""

import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from ortmem.analysis.causes.frameworks.framework import Framework
from ortmem.analysis.causes.frameworks.react import REACT
from ortmem.analysis.causes.frameworks.svelte import SVELTE
from ortmem.analysis.causes.frameworks.vue import VUE
from ortmem.schema.causes import SourceLine

FRAMEWORKS = (REACT, VUE, SVELTE)
SETTERS = {setter.field: setter for each in FRAMEWORKS for setter in each.setters}
TREE_FIELDS = {name for each in FRAMEWORKS for name in each.tree_fields}
_OPENS_A_FUNCTION = re.compile(r"=>|\bfunction\b|^\w+\(.*\) \{")


def framework_of(package: str | None) -> Framework | None:
    return next((each for each in FRAMEWORKS if re.fullmatch(each.packages, package or "")), None)


def declared_state(line: SourceLine) -> tuple[Framework, str] | None:
    """The framework whose state a line declares, and that state's name."""
    found = ((each, re.search(each.declares_state, line.code or "")) for each in FRAMEWORKS)
    return next(((each, match[1]) for each, match in found if match), None)


def component_of_file(file: str) -> str | None:
    path = PurePosixPath(file)
    return path.stem if any(each.file_ending == path.suffix for each in FRAMEWORKS) else None


def effect_remedy(stack: Sequence[SourceLine], end: str) -> str | None:
    """Say how to end what an effect has started, if one of the stack's functions is a framework's effect."""
    for line in stack:
        heads = [line.code or "", *[head for head in line.within if _OPENS_A_FUNCTION.search(head)][:1]]
        for pattern, remedy in (effect for each in FRAMEWORKS for effect in each.effects):
            if any(re.search(pattern, head) for head in heads):
                return remedy.format(end=end)
    return None
