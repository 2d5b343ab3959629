"""A Record is a frozen dataclass whose class is quick to make.

`dataclass` writes and compiles six methods for each class. For the Spec's forty classes that would
be a quarter of a small tokenizer's first load, so they share the methods below instead. The
functions of `dataclasses`, such as `replace` and `fields`, take a Record as usual.
"""

from dataclasses import MISSING, Field, FrozenInstanceError, dataclass, field, fields
from typing import Any, ClassVar, dataclass_transform


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
class Record:
    """A subclass lists its fields as a dataclass does, and may give `kw_only=True`."""

    __match_args__: ClassVar[tuple[str, ...]]
    _fields: ClassVar[tuple[Field[Any], ...]]

    def __init_subclass__(cls, *, kw_only: bool = False) -> None:
        cls.__doc__ = cls.__doc__ or cls.__name__  # `dataclass` is slow to make one up.
        made: Any = dataclass(init=False, repr=False, eq=False, kw_only=kw_only)(cls)
        cls._fields = fields(made)

    def __init__(self, *args: Any, **named: Any) -> None:
        given, own = dict(zip(self.__match_args__, args, strict=False), **named), vars(self)
        is_sound = len(given) == len(args) + len(named)
        for each in self._fields:
            own[each.name] = value = given.pop(each.name, each.default)
            if value is MISSING and callable(each.default_factory):
                own[each.name] = each.default_factory()
            elif value is MISSING:
                is_sound = False
        if given or not is_sound:
            names = ", ".join(each.name for each in self._fields)
            raise TypeError(f"{type(self).__name__} takes each of these at most once: {names}.")

    def _compared(self) -> tuple[Any, ...]:
        return tuple(getattr(self, each.name) for each in self._fields if each.compare)

    def __eq__(self, other: Any) -> bool:
        return (
            self._compared() == other._compared() if type(other) is type(self) else NotImplemented
        )

    def __hash__(self) -> int:
        return hash(self._compared())

    def __repr__(self) -> str:
        shown = (f"{each.name}={getattr(self, each.name)!r}" for each in self._fields if each.repr)
        return f"{type(self).__qualname__}({', '.join(shown)})"

    def __setattr__(self, name: str, value: object) -> None:
        raise FrozenInstanceError(f"cannot assign to field {name!r}")

    def __delattr__(self, name: str) -> None:
        raise FrozenInstanceError(f"cannot delete field {name!r}")
