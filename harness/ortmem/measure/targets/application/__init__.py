"""The user's own application, in a Playwright page."""

from ortmem.measure.targets.application.target import AppTarget

__all__ = ["AppTarget"]
