"""Makes a new folder of the head's trials."""

from ortmem.jobs.session import Caller, conclude_comparison, writing
from ortmem.storage import merge, store
from ortmem.storage.store import Contents
from ortmem.util.files import user_path
from ortmem.verbs.compare import CompareRequest


def perform(request: CompareRequest, caller: Caller) -> Contents:
    base, head = (store.read(user_path(folder)) for folder in (request.base, request.head))
    with writing(request.out, request.verb, caller.spell(request), caller.view) as joined:
        merge.merge([head], joined)
        conclude_comparison(joined, base, caller.view, head)
    return joined.contents
