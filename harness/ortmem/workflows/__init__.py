"""Which trials each verb asks for, and what it concludes from them.

A verb is a request in `requests.py`, and a module of its name with `perform(request, caller)`.
"""

import sys
from contextlib import ExitStack
from importlib import import_module
from typing import TYPE_CHECKING

from ortmem.workflows.flags import Request
from ortmem.workflows.requests import Measuring

if TYPE_CHECKING:
    from ortmem.storage.store import Contents
    from ortmem.workflows.caller import Caller


def perform(request: Request, caller: "Caller") -> "Contents":
    """Do what a request asks for, and give the results folder. Blocks."""
    workflow = f"{__name__}.{request.verb}"
    with ExitStack() as stack:
        if _needs_driver(request) and workflow not in sys.modules:
            from ortmem.measure.engines.chromium.driver import head_start

            stack.enter_context(head_start())
        contents: Contents = import_module(workflow).perform(request, caller)
    return contents


def _needs_driver(request: Request) -> bool:
    """An action file may bring a driver of its own, and a cluster's workers do."""
    return isinstance(request, Measuring) and not request.given() & {"action", "scheduler"}
