"""The base of all stored values."""

import hashlib
import json

from pydantic import BaseModel, ConfigDict

FORMAT = 1
"""Raise it when a stored field changes meaning, and migrate the old one in `storage/formats.py`."""


class Data(BaseModel):
    """An immutable value that can be stored as JSON."""

    # Each command uses a few of these, and building them all would slow its start.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


def short_hash(value: object) -> str:
    """Names a text, or a value that JSON can hold."""
    text = value if isinstance(value, str) else json.dumps(value, sort_keys=True)
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]
