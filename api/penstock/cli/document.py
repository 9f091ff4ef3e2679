"""The document as YAML that reads back the same."""

from collections.abc import Iterator
from functools import lru_cache
from io import StringIO
from itertools import chain
from typing import Any

import yaml

from penstock.cli.output import harmless_lines

_NEVER_FOLD = 1 << 30
_SAFE = yaml.SafeDumper(StringIO())  # only for how a scalar is written, and how it would be read


@lru_cache(maxsize=1024, typed=True)  # the fields' names recur for each peer
def _scalar(value: object) -> yaml.Event:
    node: Any = _SAFE.represent_data(value)
    is_plain = _SAFE.resolve(yaml.ScalarNode, node.value, (True, False)) == node.tag  # type: ignore[no-untyped-call]
    # Only between double quotes do the escapes of `harmless_lines` stand for their characters.
    style = None if node.value.isprintable() else '"'
    return yaml.ScalarEvent(
        None, node.tag, (is_plain, isinstance(value, str)), node.value, style=style
    )


def _events(value: object) -> Iterator[yaml.Event]:
    if isinstance(value, dict):
        yield yaml.MappingStartEvent(None, None, implicit=True, flow_style=False)
        for name, each in value.items():
            yield _scalar(name)
            yield from _events(each)
        yield yaml.MappingEndEvent()
    elif isinstance(value, list):
        yield yaml.SequenceStartEvent(None, None, implicit=True, flow_style=False)
        for each in value:
            yield from _events(each)
        yield yaml.SequenceEndEvent()
    else:
        yield _scalar(value)


def as_yaml(document: object) -> bytes:
    """As bytes, because the file must be UTF-8 whatever the locale. `yaml.dump` would give the
    same, but builds a tree first, and takes twice as long."""
    opening = yaml.StreamStartEvent(), yaml.DocumentStartEvent()
    closing = yaml.DocumentEndEvent(), yaml.StreamEndEvent()
    events = chain(opening, _events(document), closing)
    text = yaml.emit(events, Dumper=yaml.CSafeDumper, allow_unicode=True, width=_NEVER_FOLD)
    return harmless_lines(text).encode()
