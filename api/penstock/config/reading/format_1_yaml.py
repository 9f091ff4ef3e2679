"""The migration for files that the format allows, and YAML does not. Valid YAML never meets it.

They have an unquoted `[::/0]` or `[fd00::2]:51820`, or a tab before a comment or a line's end.
"""

import re

_TAB_BEFORE_NOTHING = re.compile(r"^[ \t]+(?=#|$)", re.MULTILINE)
_BARE_IPV6 = re.compile(r"(?<=[\s,\[])(?=::[\da-fA-F/]|\[[\da-fA-F:.]{2,45}\]:\d)")
_SHIELD = "\ufdd0"  # a noncharacter, after which libyaml takes punctuation for text


def as_yaml(text: str) -> str:
    """Each line stays where it is."""
    spaced = _TAB_BEFORE_NOTHING.sub(lambda indent: indent[0].expandtabs(), text)
    return _BARE_IPV6.sub(_SHIELD, spaced)


def as_typed(scalar: str) -> str:
    return scalar.replace(_SHIELD, "")
