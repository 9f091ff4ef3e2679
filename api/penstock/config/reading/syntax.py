"""Turns YAML or JSON into dicts, lists and text.

No scalar of a file is given a type here, so `no`, `007` and `1:2:3:4:5:6:7:8` stay as they were
typed. The model knows which fields are numbers.
"""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

import yaml

from penstock.config.problems import ConfigError, Location, Problem, quote
from penstock.config.reading import format_1_yaml
from penstock.config.reading.cuts import CutFinder, noted

MAX_DEPTH = 16
MAX_VALUES = 2_000_000  # with aliases expanded

_NULLS = frozenset(("", "~", "null", "Null", "NULL"))
_TAGS = frozenset(f"tag:yaml.org,2002:{t}" for t in ("str", "int", "bool", "null", "seq", "map"))
_MEANT_AS_JSON = re.compile(r'[\s\[]*\{\s*"')
_TOO_DEEP = f"is nested more than {MAX_DEPTH} levels deep"
_FILLER = re.compile(r"[ {\[]*(#.*)?")
_SLIPS = (
    (r"[ -]*\t", "is indented with a tab: YAML needs spaces"),
    (r"```", "is a Markdown fence: remove it"),
    (r"\s*(//|/\*|;)", "is not a comment here: YAML's start with '#', and JSON has none"),
    (r"[\s\w:-]*\xa0", "holds a no-break space: replace it with a plain one"),
    (r"[\s-]*[a-z_]+:[^\s:]+$", "needs a space after the colon"),
)


class NotJsonError(ConfigError):
    def __init__(self, error: json.JSONDecodeError) -> None:
        cause = f"is not valid JSON: {error.msg.lower().removesuffix(' at')}"
        super().__init__([Problem((), cause, error.lineno)])


def _refuse(cause: str, line: int | None = None) -> NoReturn:
    raise ConfigError([Problem((), cause, line)]) from None


def decode(data: bytes) -> str:
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        _refuse("is not UTF-8 text: save the file as UTF-8", data.count(b"\n", 0, error.start) + 1)
    return text.replace("\r\n", "\n").replace("\r", "\n")


def is_meant_as_json(text: str) -> bool:
    return bool(_MEANT_AS_JSON.match(text))


def parse(text: str) -> object:
    """A file's text. What only begins like JSON may still be YAML."""
    refusal = None
    if is_meant_as_json(text):
        try:
            return parse_json(text, number=str)
        except ConfigError as error:
            refusal = error
    try:
        return _read_yaml(text, set())[0]
    except yaml.YAMLError as error:
        if refusal:
            raise refusal from None
        _refuse(*_explain(error, text))


def parse_json(text: str, number: type[str] | None = None) -> Any:
    """JSON is nearly YAML, but libyaml is slower, and refuses its escapes for emoji."""
    try:
        data = json.loads(
            text, object_pairs_hook=_json_object, parse_int=number, parse_float=number
        )
    except json.JSONDecodeError as error:
        raise NotJsonError(error) from None
    except RecursionError:
        _refuse(_TOO_DEEP)
    except ValueError:
        _refuse("holds a number with thousands of digits")
    level = [data]
    for _ in range(MAX_DEPTH + 1):
        level = [
            child
            for node in level
            if isinstance(node, dict | list)
            for child in (node.values() if isinstance(node, dict) else node)
        ]
    return _refuse(_TOO_DEEP) if level else data


def find_lines(text: str, locations: list[Location]) -> list[int | None]:
    """The line of each location, or of the nearest thing that holds it."""
    wanted = {location[:n] for location in locations for n in range(1, len(location) + 1)}
    try:
        _, lines = _read_yaml(text, wanted)
    except (yaml.YAMLError, ConfigError):
        return [None] * len(locations)
    return [
        next((lines[at[:n]] for n in range(len(at), 0, -1) if at[:n] in lines), None)
        for at in locations
    ]


def _read_yaml(text: str, wanted: set[Location]) -> tuple[object, dict[Location, int]]:
    try:
        reader = _Reader(text, wanted, str)
        return reader.document(), reader.lines
    except yaml.MarkedYAMLError:
        reader = _Reader(format_1_yaml.as_yaml(text), wanted, format_1_yaml.as_typed)
        return reader.document(), reader.lines


def _json_object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        repeated = next(name for name, _ in pairs if fields.pop(name, fields) is fields)
        _refuse(f"gives the field {quote(repeated)} twice")
    return fields


def _explain(error: yaml.YAMLError, text: str) -> tuple[str, int | None]:
    """Never quotes the line, which may hold a secret."""
    if isinstance(error, yaml.reader.ReaderError):
        found = yaml.reader.Reader.NON_PRINTABLE.search(text)
        line = text.count("\n", 0, found.start()) + 1 if found else None
        return "holds a control character: is this a YAML or JSON file?", line
    if not isinstance(error, yaml.MarkedYAMLError) or not error.problem_mark:
        return "is not valid YAML", None
    line = error.problem_mark.line + 1
    # libyaml may notice a slip only on the next line that has more than brackets or a comment.
    lines = text.split("\n", line)[:line]
    earlier = (n for n in range(len(lines) - 1, 0, -1) if not _FILLER.fullmatch(lines[n - 1]))
    for number in (len(lines), next(earlier, len(lines))):
        for pattern, cause in _SLIPS:
            if re.match(pattern, lines[number - 1]):
                return cause, number
    cause = f"is not valid YAML: {error.problem}"
    if error.context_mark and error.context_mark.line + 1 != line:
        cause += f" {error.context} from line {error.context_mark.line + 1}"
    return cause, line


class _Reader:
    """Builds values from libyaml's events, so that the limits hold while the text is read."""

    def __init__(self, text: str, wanted: set[Location], restore: Callable[[str], str]) -> None:
        self._restore = restore
        self._events: Iterator[Any] = iter(yaml.CBaseLoader(text).get_event, None)
        self._anchors: dict[str, tuple[object, int]] = {}  # each with its count of values
        self._cut_finder = CutFinder(text)
        self._anchored: dict[str, Any] = {}  # the event of each anchor
        self._values = 0
        self._wanted = wanted
        self.lines: dict[Location, int] = {}

    def document(self) -> object:
        result = None
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                line = _line(event)
                value = self._value(event, ())
                if result is not None and value is not None:
                    _refuse("starts a second document: a file holds one", line)
                result = result if value is None else value
        return result

    def _value(self, event: Any, location: Location) -> object:
        before = self._values
        value: object
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                _refuse("'*' refers to no anchor: put such text in quotes", _line(event))
            value, size = self._anchors[event.anchor]
            self._count(size, event)
            return value
        self._count(1, event)
        if event.tag and event.tag not in _TAGS:
            _refuse("YAML tags are not supported: put text with '!' in quotes", _line(event))
        if isinstance(event, yaml.ScalarEvent):
            is_null = event.implicit[0] and event.value in _NULLS
            value = None if is_null else self._restore(event.value)
            self._values += len(event.value) // 64  # an alias of long text is a bomb too
        elif len(location) >= MAX_DEPTH:
            _refuse(_TOO_DEEP, _line(event))
        elif isinstance(event, yaml.SequenceStartEvent):
            value = self._list(location)
        else:
            value = self._mapping(location)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
            self._anchored[event.anchor] = event
        return value

    def _count(self, values: int, event: Any) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            _refuse(f"holds over {MAX_VALUES:,} values, with aliases expanded", _line(event))

    def _child(self, start: Any, event: Any, location: Location) -> object:
        if location in self._wanted:
            self.lines[location] = _line(start)
        return self._value(event, location)

    def _cut_of(self, event: Any) -> str | None:
        if isinstance(event, yaml.AliasEvent):
            event = self._anchored[str(event.anchor)]
        return self._cut_finder.find(event) if isinstance(event, yaml.ScalarEvent) else None

    def _list(self, location: Location) -> list[object]:
        items: list[object] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._child(event, event, (*location, len(items))))
        return items

    def _mapping(self, location: Location) -> dict[str, object]:
        fields: dict[str, object] = {}
        lines: dict[str, int] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                _refuse("a field's name must be text: put values with '{' in quotes", _line(event))
            key = event.value
            if key in lines:
                _refuse(f"{quote(key)} is given twice, first on line {lines[key]}", _line(event))
            lines[key] = _line(event)
            fields[key] = self._child(event, start := next(self._events), (*location, key))
            if key == "psk":
                fields[key] = noted(fields[key], self._cut_of(start))
        if "<<" in fields:
            merged = fields.pop("<<")
            for defaults in merged if isinstance(merged, list) else [merged]:
                if not isinstance(defaults, dict):
                    _refuse("'<<' must refer to a group of fields", lines["<<"])
                for key, value in defaults.items():
                    fields.setdefault(key, value)
        return fields


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1
