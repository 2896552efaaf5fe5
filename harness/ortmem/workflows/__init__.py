"""Which trials each verb asks for, and what it concludes from them.

A verb is a request in `requests.py`, and a module of its name with `perform(request, caller)`.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ortmem.workflows.flags import Request

if TYPE_CHECKING:
    from ortmem.storage.store import Contents
    from ortmem.workflows.caller import Caller


def perform(request: Request, caller: "Caller") -> "Contents":
    """Do what a request asks for, and give the results folder. Blocks."""
    contents: Contents = import_module(f"{__name__}.{request.verb}").perform(request, caller)
    return contents
