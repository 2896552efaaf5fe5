"""The base of all stored values."""

import hashlib
import json
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

FORMAT = 1
"""Raise it when a stored field changes meaning, and migrate the old one in `storage/formats.py`."""


class Data(BaseModel):
    # Each command uses only a few models, and building all their validators would slow its start.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)

    def replace(self, **fields: Any) -> Self:
        """A copy with other values, which are not validated."""
        return self.model_copy(update=fields)


def short_hash(value: object) -> str:
    """A short id for a text, or for a value that JSON can hold."""
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
