"""What running a model needs to know about it."""

from dataclasses import dataclass, field

Dim = int | str | None
"""A fixed size, a named dynamic one, or one with no name."""

TENSOR_TYPES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    8: "string",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    21: "uint4",
    22: "int4",
}
"""ONNX element types by number, under the names that ort-web's `Tensor` takes."""

_OTHER_TYPES = {14: "complex64", 15: "complex128", 16: "bfloat16"} | dict.fromkeys(range(17, 21), "float8")


class MalformedError(ValueError):
    """The bytes are not a whole model."""


@dataclass(frozen=True)
class Value:
    name: str
    type: str
    """An element type, or `sequence`, `map` or `optional` for what is not a plain tensor."""
    dims: list[Dim] | None = None
    """None when even the rank is not declared."""

    @property
    def is_tensor(self) -> bool:
        return self.type in TENSOR_TYPES.values()


@dataclass(frozen=True)
class Weight:
    name: str
    bytes: int
    """In the model's files."""


@dataclass(frozen=True)
class Signature:
    inputs: list[Value]
    """Only what must be fed: no initializers."""
    outputs: list[Value]
    external_data: dict[str, int] = field(default_factory=dict)
    """Each file's location, and the least size that holds its tensors."""
    index_bounds: dict[str, int] = field(default_factory=dict)
    """For an input that indexes a weight table, the table's length."""
    weights: list[Weight] = field(default_factory=list)
    """The weights of a KiB or more. Empty for a model in ORT format."""


def type_name(number: int) -> str:
    return TENSOR_TYPES.get(number) or _OTHER_TYPES.get(number) or f"type {number}"
