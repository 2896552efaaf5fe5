"""Turns a signature and the user's `--dim`, `--shape`, `--input` and `--feedback` into a plan of inputs."""

import json
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from ortmem.inputs.models import dimensions, guess
from ortmem.inputs.models.load import Model
from ortmem.inputs.models.signature import Value
from ortmem.schema.refs import Feed, FileRef, ModelRef
from ortmem.util.errors import InputError, suggest
from ortmem.util.files import user_path

MAX_ELEMENTS = 2**30


class TooLargeError(InputError):
    """No wasm memory could hold an input."""


@dataclass(frozen=True)
class Given:
    dims: Mapping[str, int] = field(default_factory=dict)
    shapes: Mapping[str, list[int]] = field(default_factory=dict)
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """A number, a string, a nested list, or the path of a `.npy` file."""
    feedback: Mapping[str, str] = field(default_factory=dict)


def bind(model: Model, given: Given) -> ModelRef:
    signature = model.signature
    inputs = {value.name: value for value in signature.inputs if value.is_tensor}
    fetches = {value.name: value for value in signature.outputs if value.is_tensor}
    symbols = {dim: None for value in inputs.values() for dim in value.dims or () if isinstance(dim, str)}
    derived = dimensions.formulas(symbols)
    symbols |= dict.fromkeys(part for formula in derived.values() for part in formula.parts)
    _check_names("input", [*given.shapes, *given.inputs, *given.feedback.values()], inputs)
    _check_names("output", given.feedback, fetches)
    _check_names("named dimension", given.dims, symbols)
    for output, name in given.feedback.items():
        if fetches[output].type != inputs[name].type:
            raise InputError(
                f'The {fetches[output].type} output "{output}" cannot feed the {inputs[name].type} input "{name}".'
            )

    contents = {name: _content(inputs[name], raw) for name, raw in given.inputs.items()}
    shapes = {name: shape for name, (shape, _) in contents.items() if shape is not None}
    for name, shape in given.shapes.items():
        if name in shapes and math.prod(shapes[name]) != math.prod(shape):
            raise InputError(f'The values of "{name}" have the shape {shapes[name]}, which is not {shape}.')
    shapes = {name: _fit(inputs[name], shape) for name, shape in shapes.items() if name not in given.shapes}
    shapes |= given.shapes
    # A shape given for one input sets the named dimensions that it shares with the others.
    sizes = {
        dim: size
        for name, shape in shapes.items()
        for dim, size in zip(_check_shape(inputs[name], shape), shape, strict=True)
        if dim
    } | dict(given.dims)
    told = set(sizes) | {name for name, formula in derived.items() if formula.parts.keys() <= sizes.keys()}
    for name, formula in derived.items():
        if name not in sizes:
            sizes = {part: guess.part_size(part, factor) for part, factor in formula.parts.items()} | sizes
            sizes[name] = formula.size(sizes)
    has_rate = any(map(guess.is_a_sample_rate, inputs))

    feeds = []
    for name, value in inputs.items():
        dims = shapes[name] if name in shapes else _guess_shape(value, sizes, has_rate)
        if math.prod(dims) > MAX_ELEMENTS:
            raise TooLargeError(f'The input "{name}" would have the shape {dims}: too large for wasm memory.')
        fill, parameter = guess.fill(value, signature.index_bounds.get(name))
        content = contents[name][1] if name in contents else {"fill": fill, "value": parameter}
        open_dims = [axis for axis, dim in enumerate(value.dims or ()) if not isinstance(dim, int) and dim not in told]
        feeds.append(
            Feed(
                name=name,
                type=value.type,
                dims=dims,
                symbols=_check_shape(value, dims),
                guessed_shape=name not in shapes and (value.dims is None or bool(open_dims)),
                guessed_value=name not in contents,
                guessed_axes=[] if name in shapes else open_dims,
                **content,
            )
        )
    return ModelRef(
        name=model.name,
        file=model.file,
        external_data=model.external_data,
        feeds=feeds,
        fetches=list(fetches),
        feedback=dict(given.feedback),
        unsupported=_unsupported(model),
    )


def names_a_file(value: Any) -> bool:
    return isinstance(value, Path) or (isinstance(value, str) and value.lower().endswith(".npy"))


def _unsupported(model: Model) -> str | None:
    for value in model.signature.inputs:
        if not value.is_tensor and value.type != "optional":
            return f'ort-web has no way to pass the input "{value.name}", which is of type {value.type}.'
    if not any(value.is_tensor for value in model.signature.outputs):
        return "The model has no output that ort-web can return. Export it with a tensor output (no ZipMap)."
    return None


def _check_names(what: str, names: Collection[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            hint = " Use --shape INPUT=1,576." if what == "named dimension" and not known else ""
            raise InputError(f'The model has no {what} "{name}". {suggest(name, known)}{hint}')


def _guess_shape(value: Value, sizes: dict[str, int], has_rate: bool) -> list[int]:
    """Fills `sizes` in as it goes, so that inputs that share a name share its size."""
    shape = []
    for axis, dim in enumerate([None] if value.dims is None else value.dims):
        size = dim if isinstance(dim, int) else guess.size(value, axis, names_a_sample_rate=has_rate)
        shape.append(sizes.setdefault(dim, size) if isinstance(dim, str) else size)
    return shape


def _fit(value: Value, shape: list[int]) -> list[int]:
    """Values typed as a flat list stand for a batch of one."""
    return [1] * (len(value.dims or ()) - len(shape)) + shape


def _check_shape(value: Value, shape: list[int]) -> list[str | None]:
    """The name of each dimension of a shape, which must be one that the input accepts."""
    # Exporters write a scalar for an input of unknown rank too, and ort takes any shape for it.
    if not value.dims:
        return [None] * len(shape)
    fixed_agree = all(dim == size for dim, size in zip(value.dims, shape, strict=False) if isinstance(dim, int))
    if len(shape) != len(value.dims) or not fixed_agree:
        declared = ", ".join("?" if dim is None else str(dim) for dim in value.dims)
        raise InputError(f'The input "{value.name}" is declared as [{declared}], which {shape} does not fit.')
    return [dim if isinstance(dim, str) else None for dim in value.dims]


def _content(value: Value, raw: Any) -> tuple[list[int] | None, dict[str, Any]]:
    """The shape that given values imply, if any, and the fields of a `Feed` that hold them."""
    if names_a_file(raw):
        return _npy(value, user_path(raw))
    if isinstance(raw, str) and value.type != "string":
        raw = _parse_numbers(value, raw)
    try:
        array = np.array(raw, dtype=object)
        elements = [_element(value, element) for element in array.flat]
    except (ValueError, TypeError, OverflowError) as error:
        raise InputError(f'The {value.type} input "{value.name}" cannot hold that value: {error}.') from error
    if array.ndim == 0:
        return None, {"fill": "constant", "value": elements[0]}
    return list(array.shape), {"fill": "values", "value": elements}


def _parse_numbers(value: Value, text: str) -> Any:
    try:
        return json.loads(f"[{text}]" if "," in text and "[" not in text else text.lower())
    except (ValueError, RecursionError) as error:
        raise InputError(
            f'"{text:.80}" is no value for the {value.type} input "{value.name}". '
            "Give a number, a list such as 1,2,3, or a .npy file."
        ) from error


def _element(value: Value, element: Any) -> str | float:
    if value.type == "string":
        return str(element)
    if isinstance(element, list):
        raise ValueError("its rows differ in length")
    if not math.isfinite(element):
        raise ValueError(f"{element} is not finite; use a .npy file")
    if value.type.startswith("float"):
        return float(element)
    bits = 1 if value.type == "bool" else int(value.type.rpartition("t")[2])
    low = -(2 ** (bits - 1)) if value.type.startswith("int") else 0
    if element != int(element) or not low <= element < low + 2**bits:
        raise ValueError(f"{element} is not a whole number from {low} to {low + 2**bits - 1}")
    # JavaScript would round a 64-bit number on its way through JSON.
    return str(int(element)) if bits == 64 else int(element)


def _npy(value: Value, path: Path) -> tuple[list[int] | None, dict[str, Any]]:
    try:
        array = np.lib.format.open_memmap(path, mode="r")
    except OSError as error:
        raise InputError(f'Cannot read {path} for the input "{value.name}": {error.strerror}.') from error
    except (ValueError, EOFError) as error:
        raise InputError(f"{path} is not a whole .npy array of numbers or text. Use numpy.save.") from error
    if value.type == "string" and array.dtype.kind in "US":
        return list(array.shape), {"fill": "values", "value": array.astype(str).ravel().tolist()}
    if value.type in ("int4", "uint4"):
        return _content(value, array.tolist())
    if array.dtype.name != value.type or array.dtype.byteorder == ">" or not array.flags.c_contiguous:
        raise InputError(
            f'{path} holds {array.dtype}, and the input "{value.name}" takes {value.type} in C order. '
            f'Save numpy.ascontiguousarray(array, "{value.type}").'
        )
    return list(array.shape), {"fill": "file", "file": FileRef.from_path(path), "offset": array.offset}
