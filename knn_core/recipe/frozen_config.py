"""Base classes of the immutable configuration types, and their JSON serialization."""

import math
import re
from collections.abc import Iterable, Mapping
from enum import StrEnum
from functools import cache
from typing import Any, Self

import msgspec
from msgspec import structs

from knn_core.runtime.errors import InputError
from knn_core.runtime.frozen_dict import FrozenDict
from knn_core.runtime.names import find_name
from knn_core.runtime.text import format_list


class ChoiceEnum(StrEnum):
    """A string enum with case-insensitive lookup. Its `repr` and pickle are those of a `str`."""

    @classmethod
    def _missing_(cls, value: object) -> Self:
        return cls(find_name(str(value), list(cls), cls.__name__.lower()))

    def __repr__(self) -> str:
        return repr(self.value)

    def __reduce_ex__(self, protocol: object) -> tuple[type[str], tuple[str]]:
        return str, (self.value,)


class FrozenConfig(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """An immutable, hashable record. Serialization omits the fields that equal their default."""

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            if type(value := getattr(self, name)) is dict:
                structs.force_setattr(self, name, FrozenDict(value))
        self.validate_fields()

    def validate_fields(self) -> None:
        """Raise `InputError` for field values that are invalid regardless of the data."""

    def to_dict(self) -> dict[str, Any]:
        """Return the non-default fields as JSON-compatible values."""
        return {
            field.name: _to_json_value(value)
            for field in _get_fields(type(self))
            if (value := getattr(self, field.name)) != _get_default(field)
        }

    def to_json(self) -> str:
        return msgspec.json.encode(self.to_dict()).decode()

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Self:
        """Validate and convert `data`, which may contain NumPy values and arbitrary iterables."""
        try:
            return msgspec.convert(_to_json_value(data), cls, strict=False)
        except msgspec.ValidationError as error:
            if isinstance(error.__cause__, InputError):
                raise error.__cause__ from None
            raise InputError(_format_validation_error(error)) from None

    @classmethod
    def from_json(cls, text: str | bytes) -> Self:
        try:
            return cls.from_dict(msgspec.json.decode(text))
        except msgspec.DecodeError as error:
            raise InputError(f"{error}. Save it again.") from None

    def change(self, **parameters: Any) -> Self:
        """Return a validated copy with `parameters` replaced. None restores the default.

        A keyword names a field of this config or of a directly nested config.
        """
        data = self.to_dict()
        parent_fields = _get_parent_fields(type(self))
        if unknown_names := sorted(parameters.keys() - parent_fields):
            # `find_name` raises unless the name differs only in case or spacing.
            find_name(unknown_names[0], parent_fields, "choice")
            raise InputError(f"There is no parameter {unknown_names[0]!r}. Write it in lower case.")
        # Set top-level fields first, so that replacing a nested config keeps its field changes.
        for name in sorted(parameters, key=lambda name: parent_fields[name] is not None):
            value, parent_field = parameters[name], parent_fields[name]
            if parent_field is None:
                data[name] = _to_json_value(value)
                container = data
            else:
                data[parent_field] = data.get(parent_field, {}) | {name: value}
                container = data[parent_field]
            if value is None:
                del container[name]
        return self.from_dict(data)

    def get_parameters(self) -> dict[str, Any]:
        """Return all values by their keyword in `change`, with nested configs flattened."""
        parameters = {}
        for name, parent_field in _get_parent_fields(type(self)).items():
            if parent_field is not None:
                parameters[name] = getattr(getattr(self, parent_field), name)
            elif not isinstance(value := getattr(self, name), FrozenConfig):
                parameters[name] = value
        return parameters


_get_fields = cache(structs.fields)


def _get_default(field: structs.FieldInfo) -> Any:
    return field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()


@cache
def _get_parent_fields(config_type: Any) -> dict[str, str | None]:
    """Map each keyword of `change` to the field of its nested config, or to None if top-level."""
    parent_fields: dict[str, str | None] = {}
    for field in _get_fields(config_type):
        if isinstance(field.default, FrozenConfig):
            parent_fields |= dict.fromkeys(field.default.__struct_fields__, field.name)
    return parent_fields | dict.fromkeys(config_type.__struct_fields__)


def _format_validation_error(error: msgspec.ValidationError) -> str:
    """Name the invalid field and, if it holds a `ChoiceEnum`, list the valid values."""
    message, _, path = str(error).partition(" - at `$")
    path_names = re.findall(r"\w+", path.partition("[")[0])
    field_name = path_names[-1] if path_names else ""
    for enum_type in ChoiceEnum.__subclasses__():
        if field_name.startswith(enum_type.__name__.lower()):
            message += f". Choose from {format_list(enum_type, 'or', max_items=9)}"
    return f"Cannot use that {field_name or 'choice'}. {message}."


def _to_json_value(value: Any) -> Any:
    if isinstance(value, FrozenConfig):
        return value.to_dict()
    if isinstance(value, Mapping):
        return {str(key): _to_json_value(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        return _to_json_value(value.tolist())
    if isinstance(value, Iterable) and not isinstance(value, str | bytes):
        return list(map(_to_json_value, value))
    if isinstance(value, float) and not math.isfinite(value):
        return str(value)  # JSON has no infinity.
    return str(value) if isinstance(value, str) else value
