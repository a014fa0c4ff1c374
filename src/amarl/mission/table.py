"""What the tables of a mission share: they are frozen, take only their own keys, and explain what they refuse."""

from collections.abc import Iterable
from numbers import Real
from typing import Annotated, Any, ClassVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
)

from amarl.errors import suggestion
from amarl.mission.faults import KeyFault, shown

_ON_A_GRID = "Draw the world with the key 'grid'."
_IN_LTL = "State the requirement with the key 'ltl' or 'hoa'."
_NO_DISTANCES = "Remove it: a grid has no use for it."

UNSUPPORTED = {
    "mission": {"task": "State the task in a table such as [require.patrol], with the key 'ltl'."},
    "world": dict.fromkeys(("map", "routes", "prism", "constants"), _ON_A_GRID),
    "team": dict.fromkeys(("speed", "radius"), _NO_DISTANCES),
    "labels": dict.fromkeys(("dwell", "yaw"), _NO_DISTANCES),
    "require": dict.fromkeys(("pctl", "cost", "per_robot", "team", "refill"), _IN_LTL),
}
"""For each table, the keys that are reserved but not yet read, with what to do instead."""

_CONTAINERS = {"dict_type": "a table", "model_type": "a table", "tuple_type": "a list", "string_type": "text"}


class Table(BaseModel):
    """A table of the mission file. Bad values raise `InputError`."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)
    heading: ClassVar[str]

    def __init__(self, /, **values: Any) -> None:
        # Pydantic builds nested tables through this method too, so each one explains its own keys.
        self._check_keys(values)
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise _first_fault(error) from None

    @classmethod
    def _check_keys(cls, keys: Iterable[str]) -> None:
        for key in keys:
            if repair := UNSUPPORTED.get(cls.heading, {}).get(key):
                raise KeyFault((key,), f"This version does not support {key!r}. {repair}")
            if key not in cls.model_fields:
                raise KeyFault((key,), f"There is no such key. {suggestion(key, cls.model_fields)}")

    def _check_one_of(self, *keys: str) -> None:
        given = [key for key in keys if getattr(self, key) is not None]
        if not given:
            raise ValueError(f"A key is missing. Add {' or '.join(map(repr, keys))}.")
        if len(given) > 1:
            raise ValueError(f"It has both {given[0]!r} and {given[1]!r}. Keep one of them.")


def expecting(description: str) -> WrapValidator:
    """Gives every way in which a value can be wrong one message, which says what would be right."""

    def validate(value: object, handler: ValidatorFunctionWrapHandler) -> object:
        try:
            return handler(value)
        except ValidationError:
            raise ValueError(_must_be(description, value)) from None

    return WrapValidator(validate)


def _real(value: object) -> object:
    """Pydantic's lax mode reads true and "1" as numbers, and its strict mode refuses 1e6 and numpy's integers."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise ValueError("not a number")
    return value


Number = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_real)]
Whole = Annotated[int, BeforeValidator(_real)]


def _must_be(description: str, value: object) -> str:
    return f"It must be {description}, not {shown(value)}."


def _first_fault(error: ValidationError) -> KeyFault:
    details = error.errors()[0]
    keys = tuple(key for key in details["loc"] if key != "[key]")
    match details["type"], details.get("ctx", {}).get("error"):
        case _, KeyFault() as inner:
            return KeyFault(keys + inner.keys, inner.cause)
        case _, ValueError() as cause:
            return KeyFault(keys, str(cause))
        case "missing", _:
            return KeyFault(keys, "It is missing. Add it.")
        case kind, _ if kind in _CONTAINERS:
            return KeyFault(keys, _must_be(_CONTAINERS[kind], details["input"]))
    return KeyFault(keys, f"{details['msg']}.")
