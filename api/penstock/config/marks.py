"""What the model's annotations say beyond a field's type. `shape` reads them.

A field needs none: it is then for admins only, is in every difference, and is hidden if its type is
a secret's.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, TypeVar

Value = TypeVar("Value")

FOR_OPERATORS = object()
# An operator may change the field, if all that holds it and all within it are marked so too.
Operators = Annotated[Value, FOR_OPERATORS]


@dataclass(frozen=True)
class Entries:
    """A list whose entries are compared and edited one by one, as the top-level ones are."""

    kind: str  # of a change to one
    noun: str
    known_by: tuple[str, ...] = ("name",)  # the first is what messages call it


@dataclass(frozen=True)
class Called:
    """A section's name in messages."""

    words: str


@dataclass(frozen=True)
class Kept:
    """How a secret is stored, and when one that is left out stays."""

    kind: str  # stored references depend on it; without the mark, it is the field's path
    with_certificates: bool | None = None  # it stays only while its section has them, or has none
    generate: Callable[[], str] | None = None  # for one that cannot be removed

    @property
    def is_optional(self) -> bool:
        """Whether a valid section may have it or not, all else being the same."""
        return self.with_certificates is None and not self.generate
