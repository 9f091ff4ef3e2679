"""Unquoted text of which YAML has taken a part for its own syntax.

Only a `psk` can lose a part and still be valid. Whether that matters depends on whether the key is
new, which the agent alone knows. So the reader puts a note in the key's place, as plain JSON,
which reaches the agent from the api and from the command line alike.
"""

import re
from functools import cached_property
from typing import Any

_CUT, _REST = "cut_by_yaml", "rest"
_COMMENT = re.compile(r"[ \t]+#")
CAUSES = {
    "anchor": "begins with '&', which YAML takes for an anchor",
    "tag": "begins with '!', which YAML takes for a tag",
    "comment": "has ' #' on its line, from where YAML takes the rest for a comment",
}


class CutFinder:
    """For the events of one text."""

    def __init__(self, text: str) -> None:
        self._text = text

    @cached_property
    def _aliased(self) -> set[str]:
        return set(re.findall(r"\*([\w-]+)", self._text))

    def find(self, scalar: Any) -> str | None:
        """One of CAUSES. Quotes, or an alias of the anchor, show that the syntax was meant."""
        if scalar.style:
            return None
        if scalar.anchor and scalar.anchor not in self._aliased:
            return "anchor"
        if scalar.tag:
            return "tag"
        return "comment" if _COMMENT.match(self._text, scalar.end_mark.index) else None


def noted(rest: object, cut: str | None) -> object:
    return {_CUT: cut, _REST: rest} if cut else rest


def read_note(value: object) -> tuple[object, str | None]:
    """What YAML left of a value, and why it was cut, if it was."""
    if isinstance(value, dict) and (cause := CAUSES.get(str(value.get(_CUT)))):
        return value.get(_REST), cause
    return value, None
