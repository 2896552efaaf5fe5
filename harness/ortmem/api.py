"""The functions that `import ortmem` offers. A verb's arguments are the flags of its request."""

from collections.abc import Callable
from dataclasses import MISSING
from inspect import Parameter, Signature
from pathlib import Path
from typing import Any

from ortmem.measure.progress import Progress
from ortmem.results import Results
from ortmem.storage import store
from ortmem.util.errors import InputError, suggest
from ortmem.util.files import user_path
from ortmem.util.flags import Request
from ortmem.verbs import VERBS, dispatch

_ABOUT_EVERY_VERB = """
The arguments are the command's flags, and `Results.to_dict()` is what `--json` prints. Bad input raises `InputError`;
a missing browser or network raises `UnavailableError`; whatever goes wrong inside a trial is its verdict. It prints
nothing, and may be called where an event loop is running."""


class _UnknownArgumentError(InputError, TypeError):
    """Bad input to ortmem, and a wrong call to Python."""


def _function_for(kind: type[Request]) -> Callable[..., Results]:
    def function(*positional: Any, **named: Any) -> Results:
        for key in named.keys() - signature.parameters.keys():
            raise _UnknownArgumentError(f'{kind.verb}() has no argument "{key}". {suggest(key, signature.parameters)}')
        request = kind.from_flags(signature.bind(*positional, **named).arguments)
        contents = dispatch.perform(request, Progress(), Request.as_call)
        assert contents
        return Results(contents)

    parameters = [
        Parameter(
            each.name,
            Parameter.KEYWORD_ONLY if each.metadata["flag"].name else Parameter.POSITIONAL_OR_KEYWORD,
            default=Parameter.empty if each.default is MISSING else each.default,
            annotation=each.type,
        )
        for each in kind.flags()
    ]
    signature = vars(function)["__signature__"] = Signature(parameters, return_annotation=Results)
    function.__name__ = function.__qualname__ = kind.verb
    function.__doc__ = f"{kind.__doc__}\n{_ABOUT_EVERY_VERB}"
    return function


def load(folder: str | Path) -> Results:
    """Open the results that a run stored."""
    return Results(store.read(user_path(folder)))


OFFERED: dict[str, Any] = {kind.verb: _function_for(kind) for kind in VERBS if kind.output}
OFFERED |= {"load": load, "Results": Results}
