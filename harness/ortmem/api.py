"""The functions that `import ortmem` offers. A verb's arguments are the fields of its request."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any, ParamSpec

from ortmem import workflows
from ortmem.measure.progress import Progress
from ortmem.results import Results
from ortmem.storage import store
from ortmem.util.errors import InputError, suggest
from ortmem.util.files import user_path
from ortmem.workflows import requests
from ortmem.workflows.caller import Caller
from ortmem.workflows.flags import Request

Arguments = ParamSpec("Arguments")

_ABOUT_EVERY_VERB = """
The arguments are the command's flags. Bad input raises `InputError`; a missing browser or network raises
`UnavailableError`; whatever goes wrong inside a trial is its verdict. It prints nothing, and may be called where an
event loop is running."""


class _UnknownArgumentError(InputError, TypeError):
    """Bad input to ortmem, and a wrong call to Python."""


def _function_for(request_type: Callable[Arguments, Request], name: str, summary: str) -> Callable[Arguments, Results]:
    signature = inspect.signature(request_type)

    def function(*positional: Arguments.args, **named: Arguments.kwargs) -> Results:
        for key in named.keys() - signature.parameters.keys():
            raise _UnknownArgumentError(f'{name}() has no argument "{key}". {suggest(key, signature.parameters)}')
        return Results(workflows.perform(request_type(*positional, **named), Caller(Progress(), Request.as_call)))

    described: Any = function
    described.__name__ = described.__qualname__ = name
    described.__signature__ = signature.replace(return_annotation=Results)
    described.__doc__ = f"{summary}\n{_ABOUT_EVERY_VERB}"
    return function


run = _function_for(requests.RunRequest, "run", "Measure scenarios on builds, and store the results in `out`.")
app = _function_for(requests.AppRequest, "app", "Measure applications while an action is repeated in them.")
profile = _function_for(requests.ProfileRequest, "profile", "Find who allocates. The stacks are in `Results.stacks`.")
bisect = _function_for(
    requests.BisectRequest, "bisect", "Find where versions differ. `Results.to_dict()` has `good` and `bad`."
)
advise = _function_for(
    requests.AdviseRequest,
    "advise",
    "Try the ways to use less memory; `tried` is `--try`. `Results.to_dict()` has the ranking, and `advice/` in "
    "`Results.folder` the best variant's files.",
)
fit = _function_for(requests.FitRequest, "fit", "Find the largest size that fits. `Results.to_dict()` has `largest`.")
compare = _function_for(
    requests.CompareRequest, "compare", "Hold one results folder against another. `Results.to_dict()` has `changes`."
)
nightly = _function_for(
    requests.NightlyRequest, "nightly", "Measure what the history lacks. `Results.to_dict()` has `regressions`."
)


def load(folder: str | Path) -> Results:
    """Open the results that a run stored."""
    return Results(store.read(user_path(folder)))
