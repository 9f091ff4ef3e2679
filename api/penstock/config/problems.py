"""What is wrong with a document, and where."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from http import HTTPStatus

from penstock.errors import PenstockError
from penstock.wording import capitalised, for_page, label_of

Location = tuple[str | int, ...]

MAX_PROBLEMS = 20
_KEY_LIKE = re.compile(r"[A-Za-z0-9+/_-]{40,}=*|[A-Za-z0-9+/]{24,}=*")
_WORDS = re.compile(r"(?:[A-Za-z][a-z]{2,}+[0-9]{0,4}+[/_-]?)++")  # as no random key is
_PREDICATE = re.compile(r"(must|is|has|holds|needs) ")
_LONGEST_QUOTE = 128  # a whole name


def hide_keys(text: str) -> str:
    """A key or token that was pasted into the wrong place stays hidden."""
    return _KEY_LIKE.sub(lambda run: run[0] if _WORDS.fullmatch(run[0]) else "...", text)


def quote(value: object) -> str:
    """Shows users' text in a message."""
    text = str(value)
    shown = hide_keys(text[: 2 * _LONGEST_QUOTE])[:_LONGEST_QUOTE]
    return repr(shown if len(text) <= _LONGEST_QUOTE else shown + "...")


def field_path(location: Location) -> str:
    """Writes a location as `ports[0].name`."""
    return "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in location).lstrip(".")


def place_of(location: Location, word: Callable[[str], str] = label_of) -> str:
    """Writes a location as a page would, with no document to take names from."""
    return ", ".join(word(part) for part in location if isinstance(part, str))


@dataclass(frozen=True)
class Problem:
    location: Location
    cause: str
    line: int | None = None
    place: str = ""  # the location by users' names, from `places`
    is_elsewhere: bool = False  # the location is in the document, and not in what was sent
    # The same clash, as each other party to it would be told.
    rivals: tuple["Problem", ...] = field(default=(), compare=False)

    def __str__(self) -> str:
        parts = (f"line {self.line}" if self.line else "", field_path(self.location), self.cause)
        return ": ".join(part for part in parts if part)

    @property
    def lacks_subject(self) -> bool:
        """As "must be a list" does, when it is said of no field."""
        return not self.location and bool(_PREDICATE.match(self.cause))

    @property
    def remark(self) -> str:
        """As a page shows it at its field."""
        return for_page(self.cause, is_about_file=bool(self.line))

    @property
    def message(self) -> str:
        """As a page shows it, away from any field."""
        place = self.place or place_of(self.location, str if self.line else label_of)
        if self.cause.startswith(f"{place} "):
            place = ""
        parts = [f"line {self.line}" if self.line else "", place, self.remark]
        if self.lacks_subject and not self.line:
            parts[-1] = f"what you gave {parts[-1]}"
        return capitalised(": ".join(filter(None, parts))).removesuffix(".") + "."


def clash(first: Problem, *rivals: Problem) -> Problem:
    """It is reported as `first`, unless another of the parties is what was changed."""
    return replace(first, rivals=rivals)


def between(cause: str, *locations: Location) -> Problem:
    """A clash whose cause reads the same from every side."""
    return clash(*(Problem(location, cause) for location in locations))


class ConfigError(PenstockError):
    status = HTTPStatus.UNPROCESSABLE_ENTITY

    def __init__(self, problems: Sequence[Problem], source: str = "") -> None:
        self.problems = list(problems[:MAX_PROBLEMS])
        self._prefix = f"{source}: " if source else ""
        super().__init__("\n".join(f"{self._prefix}{problem}" for problem in self.problems))

    @property
    def message(self) -> str:
        return "\n".join(self._prefix + problem.message for problem in self.problems)


class ConflictError(ConfigError):
    """Each field is sound, but two of them clash."""

    status = HTTPStatus.CONFLICT
