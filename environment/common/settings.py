"""Typed, documented settings. Flags, help, YAML keys and validation all come from these."""

import re
import types
import typing
from collections.abc import Mapping
from decimal import Decimal
from typing import Annotated, Any, Self

import pydantic
from pydantic import Field
from pydantic_core import core_schema

from environment.common.errors import NoEffect, UserError, did_you_mean

Count = Annotated[int, Field(ge=1, le=10**15)]
Whole = Annotated[int, Field(ge=0, le=10**15)]
Positive = Annotated[float, Field(gt=0)]
Weight = Annotated[float, Field(ge=0)]
WeightOrInf = Annotated[float, Field(ge=0, allow_inf_nan=True)]
Share = Annotated[float, Field(ge=0, le=1)]

_NUMBER = re.compile(r"([-+]?(?:\d[\d_]*\.?[\d_]*|\.\d+)(?:[eE][-+]?\d{1,3})?) ?([kKMBG]?)")
_THOUSANDS = re.compile(r"[1-9]\d{0,2}(,\d{3}){2,}")
_PERCENTAGE = re.compile(r"(\d{1,3}(?:\.\d+)?) ?%")
_SUFFIXES = {"": 1, "k": 10**3, "K": 10**3, "M": 10**6, "B": 10**9, "G": 10**9}


def _read_duration(value: Any, as_count: pydantic.ValidatorFunctionWrapHandler) -> Any:
    if isinstance(value, str) and (match := _PERCENTAGE.fullmatch(value.strip())):
        if float(match[1]) > 100:
            raise ValueError(f"a share of the run is at most 100%, not {value}.")
        return f"{match[1]}%" if float(match[1]) else as_count(0)
    return as_count(value)


def _steps_or_share(steps: Any) -> Any:
    return pydantic.GetPydanticSchema(
        lambda _, handler: core_schema.no_info_wrap_validator_function(
            _read_duration,
            handler.generate_schema(steps),
            serialization=core_schema.plain_serializer_function_ser_schema(lambda value: value),
        )
    )


Duration = Annotated[int | str, _steps_or_share(Whole)]
"""Environment steps, or a share of the run such as `30%`. `steps_of` gives it in steps."""
PositiveDuration = Annotated[int | str, _steps_or_share(Count)]


def steps_of(duration: int | str, total_steps: int) -> int:
    if isinstance(duration, str):
        return round(float(duration.removesuffix("%")) / 100 * total_steps)
    return duration


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def plain_types(annotation: Any) -> set[Any]:
    """The bare types that an annotation allows, such as {tuple, int} for a tuple of counts."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is Annotated:
        return plain_types(arguments[0])
    if origin in (typing.Union, types.UnionType):
        return set().union(*map(plain_types, arguments))
    if origin is tuple:
        return {tuple} | plain_types(arguments[0])
    return {origin or annotation}


def read_number(value: Any) -> Any:
    """Read `3e-4`, `30M` and `1_000_000`; anything else is left for validation to refuse."""
    if isinstance(value, bool):
        raise ValueError("needs a number")
    if not isinstance(value, str):
        return value
    text = value.strip()
    match = _NUMBER.fullmatch(text.replace(",", "") if _THOUSANDS.fullmatch(text) else text)
    if not match:
        return value
    number = Decimal(match[1].replace("_", "")) * _SUFFIXES[match[2]]
    return int(number) if number == number.to_integral_value() else float(number)


class Settings(pydantic.BaseModel):
    """A group of settings. The first line of its docstring is its title in `--help`."""

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        coerce_numbers_to_str=True,
        protected_namespaces=(),
    )

    @pydantic.model_validator(mode="before")
    @classmethod
    def _read_as_typed(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        read = {}
        for key, value in values.items():
            name = str(key).replace("-", "_")
            if name not in cls.model_fields:
                raise ValueError(f"unknown key {key!r}.{did_you_mean(name, cls.model_fields)}")
            try:
                read[name] = _read_value(value, plain_types(cls.model_fields[name].annotation))
            except ValueError as error:
                raise ValueError(f"{name} {error}, not {value!r}.") from None
        return read

    @classmethod
    def read(cls, values: Any, source: str | None = None) -> Self:
        """Validate `values`. Messages name flags, or the keys of the file `source`."""
        try:
            return cls.model_validate(values)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            message, cause = _explain(problem, source), problem.get("ctx", {}).get("error")
            if isinstance(cause, NoEffect):
                raise NoEffect(cause.name, message) from None
            raise UserError(message) from None

    def changed(self) -> list[str]:
        """The names whose values are not their defaults."""
        fields = type(self).model_fields
        return [
            name
            for name, field in fields.items()
            if getattr(self, name) != field.get_default(call_default_factory=True)
        ]

    def needs(self, switch: str, *names: str) -> None:
        """Refuse any of `names` (by default all) that was changed, for lack of `switch`."""
        for name in self.changed():
            if name in names or not names:
                raise NoEffect(name, f"{flag(name)} has no effect without {switch}.")


def _read_value(value: Any, kinds: set[Any]) -> Any:
    if type(None) in kinds and (value is None or str(value).lower() in ("none", "null")):
        return None
    read = read_number if kinds & {int, float} else lambda item: item
    if tuple not in kinds or isinstance(value, Mapping):
        return read(value)
    items = list(value) if isinstance(value, list | tuple) else [value]
    if kinds & {int, float} and all(isinstance(item, str) for item in items):
        items = " ".join(items).strip("[]").replace(",", " ").split()
    return [read(item) for item in items]


def _explain(problem: Mapping[str, Any], source: str | None) -> str:
    place = [f"entry {part + 1}" if isinstance(part, int) else part for part in problem["loc"]]
    if source:
        place.insert(0, source)
    elif place:
        place[0] = flag(place[0])
    if problem["type"] == "value_error":
        message = str(problem["ctx"]["error"])
    elif problem["type"] == "missing":
        message = "is missing."
    else:
        message = f"{problem['msg'].removeprefix('Input ')} (got {problem['input']!r:.80})."
    return ": ".join([*place, message])
