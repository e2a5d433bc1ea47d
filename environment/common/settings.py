"""Typed, documented settings. Flags, help, YAML keys and validation all come from these."""

import functools
import math
import re
import types
import typing
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import pydantic
from pydantic import Field
from pydantic.fields import FieldInfo
from pydantic_core import core_schema

from environment.common.errors import NoEffect, UserError, did_you_mean
from environment.common.typed_values import read_list, read_number, read_text, without_spelling

MAX_WHOLE, MAX_REAL = 10**15, 1e12
MAX_REPEATS, MAX_LAYERS = 10**6, 100


@dataclass(frozen=True)
class Limit:
    """The largest size of a number that a user may ask for. Unlike a field's bound, it does not
    hold for stored runs, which must open whatever they were started with."""

    most: float

    def __str__(self) -> str:
        return f"{self.most:,.0f}" if self.most < 1e9 else f"{self.most:.0e}".replace("+", "")


Count = Annotated[int, Field(ge=1, le=MAX_WHOLE)]
Whole = Annotated[int, Field(ge=0, le=MAX_WHOLE)]
Repeats = Annotated[Count, Limit(MAX_REPEATS)]
"""How often something is done in one go, with no chance to save or stop in between."""
Horizon = Annotated[Count, Limit(10**6)]
Positive = Annotated[float, Field(gt=0)]
Threshold = Annotated[Positive, Limit(1e38)]
"""A huge one stands for none, so it may be whatever a float32 holds."""
Weight = Annotated[float, Field(ge=0)]
WeightOrInf = Annotated[float, Field(ge=0, allow_inf_nan=True)]
Share = Annotated[float, Field(ge=0, le=1)]

_PERCENTAGE = re.compile(r"(\d{1,3}(?:\.\d+)?) ?%")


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


def stated_limit(field: FieldInfo) -> Limit | None:
    """The `Limit` in a field's type. A real number without one has `MAX_REAL`."""
    pending = [field.annotation, *field.metadata]
    while pending:
        if isinstance(part := pending.pop(), Limit):
            return part
        pending += typing.get_args(part)
    return None


class _Unreadable(ValueError):
    """Its arguments are a setting's name, and the rest of a sentence about its value."""

    def __str__(self) -> str:
        return " ".join(self.args)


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
    read_later: ClassVar[tuple[str, ...]] = ()
    """Mappings that hold other groups' settings, whose numbers keep their spelling for those."""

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
            field = cls.model_fields[name]
            try:
                read[name] = value if name in cls.read_later else _read_value(value, field)
            except ValueError as error:
                raise _Unreadable(name, f"{error}, not {_as_typed(value)}.") from None
        return read

    @classmethod
    def read(cls, values: Any, source: str | None = None, *, is_stored: bool = False) -> Self:
        """Validate `values`. Messages name flags, or the keys of the file `source`."""
        try:
            settings = cls.model_validate(values)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            message, cause = _explain(problem, source), problem.get("ctx", {}).get("error")
            if isinstance(cause, NoEffect):
                raise NoEffect(cause.name, message, cause.switch) from None
            raise UserError(message) from None
        if not is_stored:
            _require_within_limits(settings, None, (), source)
        return settings

    @classmethod
    def read_own(cls, values: Mapping[str, Any], *, is_stored: bool = False) -> Self:
        """`read` those of `values` that are this group's, and ignore the others."""
        own = {name: values[name] for name in cls.model_fields if name in values}
        return cls.read(own, is_stored=is_stored)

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
                raise NoEffect(name, f"{flag(name)} has no effect without {switch}.", switch)


def _read_value(value: Any, field: FieldInfo) -> Any:
    kinds = plain_types(field.annotation)
    alone = value[0] if isinstance(value, list) and len(value) == 1 else value
    if alone is None or (isinstance(alone, str) and alone.lower() in ("none", "null")):
        if type(None) in kinds:
            return None
        if field.default == ():
            return ()
    if tuple not in kinds or isinstance(value, Mapping):
        return _read_item(value, kinds)
    return [_read_item(item, kinds) for item in read_list(value, bool(kinds & {int, float}))]


def _read_item(value: Any, kinds: set[Any]) -> Any:
    if kinds & {int, float}:
        return read_number(value, is_whole=float not in kinds)
    if str in kinds:
        return read_text(value)
    is_group = any(isinstance(kind, type) and issubclass(kind, Settings) for kind in kinds)
    return value if is_group else without_spelling(value)


def _as_typed(value: Any) -> str:
    return f"{', '.join(map(str, value)) if isinstance(value, list) else str(value):.80}"


@functools.cache
def _limits(group: type[Settings]) -> dict[str, Limit | None]:
    return {
        name: stated_limit(field)
        or (Limit(MAX_REAL) if float in plain_types(field.annotation) else None)
        for name, field in group.model_fields.items()
    }


def _require_within_limits(
    value: Any, limit: Limit | None, path: tuple[str, ...], source: str | None
) -> None:
    if isinstance(value, Settings):
        for name, own in _limits(type(value)).items():
            if name in value.model_fields_set:
                _require_within_limits(getattr(value, name), own, (*path, name), source)
    elif isinstance(value, tuple):
        for item in value:
            _require_within_limits(item, limit, path, source)
    elif limit and isinstance(value, int | float) and limit.most < abs(value) < math.inf:
        raise UserError(_locate(path, source, f"{value:,.15g} is beyond the limit of {limit}."))


def _locate(path: tuple[str | int, ...], source: str | None, message: str) -> str:
    where = [f"entry {part + 1}" if isinstance(part, int) else part for part in path]
    if source:
        where.insert(0, source)
    elif where:
        where[0] = flag(where[0])
    return ": ".join([*where, message])


def _explain(problem: Mapping[str, Any], source: str | None) -> str:
    if problem["type"] == "value_error":
        cause = problem["ctx"]["error"]
        is_flag = isinstance(cause, _Unreadable) and not (source or problem["loc"])
        message = f"{flag(cause.args[0])} {cause.args[1]}" if is_flag else str(cause)
    elif problem["type"] == "missing":
        message = "is missing."
    else:
        message = f"{problem['msg'].removeprefix('Input ')} (got {problem['input']!r:.80})."
    return _locate(problem["loc"], source, message)
