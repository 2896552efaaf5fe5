"""The settings that a scenario file, the command line and `ortmem.run` share, and their validation."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    TypeAdapter,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
    model_validator,
)

from ortmem.schema.meters import METERS, leak_meters
from ortmem.schema.trial import MAX_STEPS, MAX_THREADS
from ortmem.util.errors import InputError, choose, suggest
from ortmem.util.units import MIB, parse_size

# InferenceSession.SessionOptions, less what ortmem sets itself. ort ignores a misspelt one silently.
SESSION_OPTIONS = (
    "enableCpuMemArena",
    "enableGraphCapture",
    "enableMemPattern",
    "enableProfiling",
    "executionMode",
    "executionProviders",
    "extra",
    "freeDimensionOverrides",
    "graphOptimizationLevel",
    "interOpNumThreads",
    "intraOpNumThreads",
    "logId",
    "logSeverityLevel",
    "logVerbosityLevel",
    "optimizedModelFilePath",
    "preferredOutputLocation",
    "profileFilePrefix",
)
_OPTION_VALUES = {
    "graphOptimizationLevel": ("disabled", "basic", "extended", "layout", "all"),
    "executionMode": ("sequential", "parallel"),
}
_CONFIG_SECTIONS = ("session", "optimization", "ep", "memory")

_PLAIN_WORDS = {
    "missing": "It is missing",
    **dict.fromkeys(("int_parsing", "int_type", "int_from_float"), "Give a whole number"),
    **dict.fromkeys(("float_parsing", "float_type", "finite_number"), "Give a number"),
    **dict.fromkeys(("bool_parsing", "bool_type"), "Give true or false"),
    "string_type": "Give text in quotes",
    "list_type": "Give a list",
    **dict.fromkeys(("dict_type", "model_type"), "Give a table of keys and values"),
    "greater_than": "Give more than {gt:g}",
    "greater_than_equal": "Give at least {ge:,}",
    "less_than": "Give less than {lt:,}",
    "less_than_equal": "Give at most {le:,}",
}
"""By the type of pydantic's error, what to say in place of its own message."""


def one_of(what: str, literal: Any) -> BeforeValidator:
    return BeforeValidator(lambda word: choose(what, str(word), get_args(literal)))


def _refuse_bool(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("give a number, not true or false")
    return value


Whole = Annotated[int, BeforeValidator(_refuse_bool)]
Size = Annotated[int, BeforeValidator(parse_size)]
Extent = Annotated[Whole, Field(ge=0, le=2**31)]


def _key(place: Sequence[int | str]) -> str:
    """Where a problem is, with the members of a list counted from 1. Deeper parts are pydantic's own."""
    match place:
        case [name, int(index), *inner]:
            return ", ".join(filter(None, [f"{name} {index + 1}", _key(inner)]))
        case _:
            return ".".join(map(str, place[:2]))


class Checked(BaseModel):
    """Input from a person: unknown keys are refused, and errors name the key."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _fold_keys(cls, fields: Any) -> Any:
        if not isinstance(fields, Mapping):
            return fields
        folded: dict[str, Any] = {}
        for key, value in fields.items():
            name = str(key).strip().lower().replace("-", "_")
            if name not in cls.model_fields:
                raise ValueError(f'Unknown key "{key}". {suggest(name, cls.model_fields)}')
            if name in folded:
                raise ValueError(f'The key "{name}" is given twice')
            folded[name] = value
        return folded

    @classmethod
    def parse(cls, fields: Mapping[str, Any], where: str = "") -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            problems = []
            for problem in error.errors():
                key = _key(problem["loc"])
                text = problem["msg"].removeprefix("Value error, ").rstrip(".")
                if plain := _PLAIN_WORDS.get(problem["type"]):
                    text = plain.format(**problem.get("ctx", {}))
                if problem["type"] not in ("value_error", "missing"):
                    text += f", not {problem['input']!r:.60}"
                problems.append(f"{key}{': ' if key else ''}{text}{'' if text.endswith('?') else '.'}")
            raise InputError(where + " ".join(dict.fromkeys(problems))) from error


class Settings(Checked):
    """How a scenario is run. None leaves the choice to the scenario, and then to the default."""

    steps: Annotated[Whole, Field(ge=1, le=MAX_STEPS)] | None = None
    warmup: Annotated[Whole, Field(ge=0, le=MAX_STEPS)] | None = None
    threads: Annotated[Whole, Field(ge=1, le=MAX_THREADS)] | None = None
    proxy: bool | None = None
    reload: bool | None = None
    seed: Annotated[Whole, Field(ge=0, lt=2**31)] | None = None
    timeout: Annotated[float, BeforeValidator(_refuse_bool), Field(gt=0, le=86400)] | None = None
    time_limit: Annotated[float, BeforeValidator(_refuse_bool), Field(gt=0, allow_inf_nan=False)] | None = None
    idle: Annotated[float, BeforeValidator(_refuse_bool), Field(ge=0, le=86400)] | None = None
    max_memory: Size | None = None
    dims: dict[str, Extent] = {}
    shapes: dict[str, list[Extent]] = {}
    inputs: dict[str, Any] = {}
    feedback: dict[str, str] = {}
    options: dict[str, JsonValue] = {}
    params: dict[str, JsonValue] = {}
    budgets: dict[str, Size] = {}

    @field_validator("max_memory")
    @classmethod
    def _enough_for_a_tab(cls, size: int | None) -> int | None:
        if size is not None and size < MIB:
            raise ValueError(f"{size} bytes would not hold an empty tab. Add a unit, as in 2GiB")
        return size

    @field_validator("shapes", mode="wrap")
    @classmethod
    def _whole_extents(cls, shapes: Any, check: ValidatorFunctionWrapHandler) -> Any:
        try:
            return check(shapes)
        except ValidationError as error:
            problem = error.errors()[0]
            if len(problem["loc"]) != 2:
                raise
            name, given = problem["loc"][0], f"{problem['input']}"[:60]
            raise ValueError(
                f'"{given}" is no size for an axis of {name}. Give whole numbers, as in 1,3,224,224'
            ) from None

    @field_validator("budgets")
    @classmethod
    def _known_meters(cls, budgets: dict[str, int]) -> dict[str, int]:
        return {choose("meter", meter.replace("-", "_"), METERS): size for meter, size in budgets.items()}

    @field_validator("options")
    @classmethod
    def _nested_options(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        nested: dict[str, Any] = {}
        for key, value in options.items():
            path = ["session", key] if key == "disable_prepacking" else key.split(".")
            # ORT's own configuration keys, such as session.disable_prepacking, go under `extra`.
            path = ["extra", *path] if path[0] in _CONFIG_SECTIONS else path
            for part in reversed(path[1:]):
                value = {part: value}
            name = choose("session option", path[0], SESSION_OPTIONS)
            nested = merged(nested, {name: _option_value(name, value)})
        return nested


def _option_value(name: str, value: JsonValue) -> JsonValue:
    if name.startswith("enable"):
        # ort takes any text for true, "off" and "false" too.
        try:
            return TypeAdapter(bool).validate_python(value)
        except ValidationError:
            raise ValueError(f"{name} must be true or false, not {value!r:.60}") from None
    return choose(name, str(value), _OPTION_VALUES[name]) if name in _OPTION_VALUES else value


def merged(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    return dict(base) | {
        key: merged(base[key], value) if isinstance(value, dict) and isinstance(base.get(key), dict) else value
        for key, value in over.items()
    }


def allowances(given: Mapping[str, int | str] | None) -> dict[str, int]:
    return {
        choose("leak meter", str(meter).replace("-", "_"), leak_meters()): parse_size(size)
        for meter, size in (given or {}).items()
    }
