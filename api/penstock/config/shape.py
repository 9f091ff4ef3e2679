"""The model as a tree, for whatever walks a document in its JSON form.

A type that might hide a secret from that walk is refused when this module is imported.
"""

from dataclasses import dataclass, field, replace
from functools import cached_property
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import SecretStr
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from penstock.config.marks import FOR_OPERATORS, Called, Entries, Kept
from penstock.config.model import Document, Section
from penstock.config.values import Text

Mark = TypeVar("Mark")


@dataclass(frozen=True, eq=False)
class Shape:
    """Of a section if it has `fields`, of a list or a map if it has an `item`, else of a value."""

    fields: dict[str, "Shape"] = field(default_factory=dict)
    item: "Shape | None" = None
    secret: Kept | None = None  # also of a list or a map of secrets
    entries: Entries | None = None
    name: str = ""
    called: str = ""
    for_operators: bool = False
    default: Any = None
    limit: int | None = None

    @property
    def parts(self) -> list["Shape"]:
        return [self.item] if self.item else list(self.fields.values())

    @property
    def entry(self) -> "Shape":
        """The section that it is, or that it holds several of."""
        return self.item.entry if self.item else self

    @cached_property
    def lists(self) -> dict[str, "Shape"]:
        """The fields that hold `Entries`."""
        return {name: shape for name, shape in self.entry.fields.items() if shape.entries}

    @cached_property
    def has_secrets(self) -> bool:
        return bool(self.secret) or any(part.has_secrets for part in self.parts)

    @cached_property
    def is_all_for_operators(self) -> bool:
        within = self.entry.fields.values()
        return self.for_operators and all(shape.is_all_for_operators for shape in within)

    @property
    def secret_names(self) -> set[str]:
        """Of the fields that hold secrets, at any depth."""
        own = {name for name, shape in self.fields.items() if shape.secret}
        return own.union(*(part.secret_names for part in self.parts))


def shape_of(model: type[Section], path: tuple[str, ...] = ()) -> Shape:
    decorators = model.__pydantic_decorators__
    if decorators.computed_fields or decorators.field_serializers or decorators.model_serializers:
        raise _not_understood(path, "a section that writes itself")
    fields = model.model_fields.items()
    return Shape(fields={name: _of_field(info, (*path, name)) for name, info in fields})


def _of_field(info: FieldInfo, path: tuple[str, ...]) -> Shape:
    name, marks = path[-1], info.metadata
    shape = _of_type(info.annotation, marks, path)
    default = None if info.is_required() else info.get_default(call_default_factory=True)
    if info.alias or info.serialization_alias or info.exclude or (shape.secret and default):
        raise _not_understood(path, "an alias, an exclusion or a secret's default")
    entries = _find(Entries, marks)
    is_list = shape.item and shape.item.fields and get_origin(info.annotation) is list
    if entries and not is_list:
        raise _not_understood(path, "`Entries` that are no list of sections")
    if is_list and not entries and len(path) == 1:
        keys = ("name",) if "name" in shape.entry.fields else tuple(shape.entry.fields)
        entries = Entries(name.removesuffix("s"), name.removesuffix("s"), keys)
    usual = Called(f"{entries.noun}s" if entries else f"the {name} settings")
    return replace(
        shape,
        entries=entries,
        name=name,
        called=(_find(Called, marks) or usual).words,
        for_operators=any(mark is FOR_OPERATORS for mark in marks),
        default=to_jsonable_python(default, exclude_none=True, fallback=str),
        limit=next((mark.max_length for mark in marks if hasattr(mark, "max_length")), None),
    )


def _of_type(kind: Any, marks: list[Any], path: tuple[str, ...]) -> Shape:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _of_type(arguments[0], [*marks, *arguments[1:]], path)
    if _find(Text, marks) and SecretStr not in arguments:
        is_secret = isinstance(kind, type) and issubclass(kind, SecretStr)
        return Shape(secret=(_find(Kept, marks) or Kept(".".join(path))) if is_secret else None)
    if origin is Literal or kind in (str, int, float, bool):
        return Shape()
    if origin in (Union, UnionType):
        choices = [_of_type(each, marks, path) for each in arguments if each is not NoneType]
        if len(choices) == 1 or not any(choice.parts or choice.secret for choice in choices):
            return choices[0]
    elif origin is list or (origin is dict and not _of_type(arguments[0], [], path).has_secrets):
        item = _of_type(arguments[-1], [mark for mark in marks if isinstance(mark, Kept)], path)
        return Shape(item=item, secret=item.secret)
    elif isinstance(kind, type) and issubclass(kind, Section):
        return shape_of(kind, path)
    raise _not_understood(path, str(kind))


def _find(kind: type[Mark], marks: list[Any]) -> Mark | None:
    return next((mark for mark in marks if isinstance(mark, kind)), None)


def _not_understood(path: tuple[str, ...], what: str) -> TypeError:
    return TypeError(f"{'.'.join(path)}: cannot tell what is secret in {what}")


DOCUMENT = shape_of(Document)
SECRET_NAMES = frozenset(DOCUMENT.secret_names)
