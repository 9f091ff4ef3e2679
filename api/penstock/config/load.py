"""From a file to a valid document, or to problems in plain words."""

import difflib
import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path
from types import UnionType
from typing import Any, TypeVar, get_args

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from penstock.config.blame import blame
from penstock.config.checks.document import find_conflicts
from penstock.config.checks.ipsec import find_faults
from penstock.config.checks.limits import refuse_excess
from penstock.config.model import Document
from penstock.config.problems import MAX_PROBLEMS, ConfigError, ConflictError, Location, Problem
from penstock.config.reading import syntax
from penstock.config.reading.cuts import read_note
from penstock.config.shape import SECRET_NAMES
from penstock.config.unchecked import removes
from penstock.config.values import BROKEN_TEXT
from penstock.errors import PenstockError

MAX_FILE_MIB = 32

Result = TypeVar("Result")
Check = Callable[[Document], Iterable[Problem]]

_CAUSES = {
    "missing": "is required",
    "model_type": "must be a group of fields, each written as `name: value`",
    "list_type": "must be a list; in YAML, start each item with '- '",
    "model_attributes_type": "must be a group of fields, each written as `name: value`",
    "dict_type": "must be a group of fields, each written as `name: value`",
    "string_type": "must be text: put it in quotes",
    "string_unicode": BROKEN_TEXT,
    "string_too_short": "must have at least {min_length} characters",
    "string_too_long": "must have at most {max_length:,} characters",
    "string_pattern_mismatch": "is not as the gateway gave it: copy it again, unchanged",
    "float_type": "must be a number",
    "float_parsing": "must be a number",
    "int_type": "must be a whole number",
    "int_parsing": "must be a whole number",
    "int_parsing_size": "is too large",
    "int_from_float": "must be a whole number",
    "finite_number": "must be a whole number",
    "bool_type": "must be true or false",
    "bool_parsing": "must be true or false",
    "literal_error": "must be {expected}",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
    "too_long": "has too many items; the limit is {max_length:,}",
    "value_error": "{error}",
}


def load_file(path: Path, also: Check | None = None) -> Document:
    """Reads and validates a file. `also` sees a document that has passed every other check."""
    return read_file(path, lambda data: validate(_by_itself(data), also))


def load_text(text: str, also: Check | None = None) -> Document:
    return read_text(text, lambda data: validate(_by_itself(data), also))


def _by_itself(node: object) -> object:
    """With no gateway, there is no secret to remove, and no key is new."""
    if isinstance(node, list):
        return list(map(_by_itself, node))
    if not isinstance(node, dict):
        return node
    fields = {name: _by_itself(read_note(value)[0]) for name, value in node.items()}
    return fields | {s: None for s in SECRET_NAMES if removes(fields, s)}


def read_file(path: Path, interpret: Callable[[object], Result]) -> Result:
    """The problems that `interpret` finds in the file's data are given their lines."""
    limit = MAX_FILE_MIB << 20
    try:
        with path.open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise PenstockError(f"Cannot read {path}: {error.strerror}.") from None
    try:
        if len(data) > limit:
            raise ConfigError([Problem((), f"is larger than the limit of {MAX_FILE_MIB} MiB")])
        return read_text(syntax.decode(data), interpret)
    except ConfigError as error:
        raise ConfigError(error.problems, str(path)) from None


def read_text(text: str, interpret: Callable[[object], Result]) -> Result:
    if re.search(r"^\[(Interface|Peer)\]", text[:4096], re.MULTILINE | re.IGNORECASE):
        raise ConfigError([Problem((), "is a wg-quick file, not Penstock's YAML or JSON")])
    if re.search(r"^(connections\s*\{|conn \S+\s*$|config setup\s*$)", text[:4096], re.MULTILINE):
        raise ConfigError([Problem((), "is a strongSwan file, not Penstock's YAML or JSON")])
    data = syntax.parse(text)
    try:
        return interpret(data)
    except ConfigError as error:
        lines = syntax.find_lines(text, [problem.location for problem in error.problems])
        located = [replace(p, line=line) for p, line in zip(error.problems, lines, strict=True)]
        raise ConfigError(located) from None


def validate(data: object, also: Check | None = None) -> Document:
    refuse_excess(data)
    return checked(parsed(data), also)


def parsed(data: object, locate: Callable[[Location], Location] = tuple) -> Document:
    """Each field is judged by itself. `locate` says where in the whole a part of `data` is."""
    if data is None:
        raise ConfigError([Problem((), "is empty: it needs at least `version: 1` and `ports`")])
    try:
        return Document.model_validate(data)
    except ValidationError as error:
        details = error.errors(include_input=False, include_url=False)[:MAX_PROBLEMS]
        raise ConfigError([_problem(d, locate(d["loc"])) for d in details]) from None


def checked(
    document: Document,
    also: Check | None = None,
    before: dict[str, Any] | None = None,
    previous: Document | None = None,
) -> Document:
    """`before` and `previous` are the valid document that it is to replace, as stored and as
    returned from here. With the first, a clash is reported at what has changed. With the second,
    what the two share is not checked again."""
    if faults := list(find_faults(document, previous)):
        raise ConfigError(faults)
    if conflicts := find_conflicts(document, previous):
        raise ConflictError(blame(conflicts, document, before) if before else conflicts)
    if problems := list(also(document) if also else ()):
        raise ConfigError(problems)
    return document


def _problem(detail: ErrorDetails, location: Location) -> Problem:
    if detail["type"] in ("extra_forbidden", "invalid_key"):
        return _unknown_field(location[:-1], str(location[-1]))
    return Problem(location, cause_of(detail))


def cause_of(detail: ErrorDetails) -> str:
    if detail["type"].startswith(("date", "time")):
        return "must be a time, such as 2030-01-31T12:00:00Z"
    cause = _CAUSES.get(detail["type"], "is not a valid value")
    return cause.format(**detail.get("ctx", {}))


def _unknown_field(parent: Location, name: str) -> Problem:
    known = _fields_at(parent)
    word = re.split(r"[^\w-]", name[:64].strip())[0]
    close = difflib.get_close_matches(word.lower(), known, n=1)
    advice = f"did you mean `{close[0]}`?" if close else f"the fields are {', '.join(known)}"
    if re.fullmatch(r"[\w-]{1,32}", name):
        return Problem((*parent, name), f"is not a known field; {advice}")
    # With a colon or a space missing, a secret becomes part of the name.
    if "\xa0" in name:
        advice = "replace its no-break spaces with plain ones"
    return Problem(parent, f"has a field that is not written as `name: value`; {advice}")


def _fields_at(location: Location) -> list[str]:
    section: Any = Document
    for part in location:
        if isinstance(part, int):
            section = get_args(section)[0]
        else:
            section = section.model_fields[part].annotation
            if isinstance(section, UnionType):  # an optional section
                section = get_args(section)[0]
    return list(section.model_fields)
