"""What ortmem knows of the libraries above ort-web. A test holds each entry against that library's own code."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Library:
    name: str
    marks: tuple[str, ...]
    """Strings that survive any bundling and minifying of its code.

    Later versions also have those of earlier versions.
    """
    dispose: str
    smaller_model: str
    external_data: str | None
    """How to load a model with external data. None if the library cannot."""
    upgrade: str | None = None
    """The way to a newer ort-web."""
    unread_outputs: str | None = None
    """A pattern for outputs that it takes from ort-web and drops. Later versions leave such outputs untouched."""


_DISPOSE = "Call dispose() on the pipeline or model, or keep one and reuse it."
_DTYPE = 'Give the pipeline or model a smaller type, such as `dtype: "q8"`.'
_EXTERNAL_DATA = (
    "Save it with external data, in a file with `_data` added to its name, and set `use_external_data_format` to true "
    "under `transformers.js_config` in its config.json"
)

LIBRARIES = {
    each.name: each
    for each in (
        Library("transformers.js 4", ("transformers-cache", "useWasmCache"), _DISPOSE, _DTYPE, _EXTERNAL_DATA),
        Library(
            "transformers.js 3", ("transformers-cache", "transformers.js_config"), _DISPOSE, _DTYPE, _EXTERNAL_DATA
        ),
        Library(
            "transformers.js 2",
            ("transformers-cache",),
            _DISPOSE,
            "Take the quantised model, with `quantized: true`.",
            None,
            upgrade="move to version 3 of transformers.js, which is the package @huggingface/transformers",
            unread_outputs=r"encoder_attentions\.\d+",
        ),
    )
}
"""The newest version first."""


def library_in(scripts: Sequence[str]) -> str | None:
    """The name of the library that one of these scripts has in it."""
    found = (
        name for name, each in LIBRARIES.items() if any(all(map(text.__contains__, each.marks)) for text in scripts)
    )
    return next(found, None)
