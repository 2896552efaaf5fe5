"""The verbs. Each is a package: its request in `__init__.py`, `workflow.py`, and `view.py` if it concludes anything."""

from ortmem.util.flags import Request
from ortmem.verbs.advise import AdviseRequest
from ortmem.verbs.app import AppRequest
from ortmem.verbs.bisect import BisectRequest
from ortmem.verbs.check import CheckRequest
from ortmem.verbs.compare import CompareRequest
from ortmem.verbs.fit import FitRequest
from ortmem.verbs.init import InitRequest
from ortmem.verbs.nightly import NightlyRequest
from ortmem.verbs.profile import ProfileRequest
from ortmem.verbs.record import RecordRequest
from ortmem.verbs.report import ReportRequest
from ortmem.verbs.run import RunRequest
from ortmem.verbs.serve import ServeRequest

VERBS: list[type[Request]] = [
    RunRequest,
    AppRequest,
    RecordRequest,
    InitRequest,
    CheckRequest,
    BisectRequest,
    ProfileRequest,
    AdviseRequest,
    FitRequest,
    CompareRequest,
    ServeRequest,
    NightlyRequest,
    ReportRequest,
]
