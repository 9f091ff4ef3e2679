"""Pre-shared keys that are valid text, but cannot be what was meant, or are easy to guess."""

import re
from collections.abc import Callable, Iterator

from penstock.config.advice import Advice
from penstock.config.model import Document
from penstock.config.problems import Problem
from penstock.config.reading.cuts import read_note
from penstock.config.unchecked import NONE, list_in, uses_certificates

MIN_LENGTH = 8
ADVISED_LENGTH = 20

# A random key may hold any punctuation, so the looser forms count only as the whole key.
_TEMPLATE = re.compile(
    r"""
      \$\{ \s* [A-Za-z_][\w.]* (\s* | [:?-].*) \}   # shells, Compose, Terraform
    | \{\{ .* \}\} | \{% .* %\} | <% .* %>          # Jinja, Go, ERB
    | ^( [$\#%]\{ .* \} | \$\( .* \) | \(\( [\w./-]+ \)\) | %\( \w+ \)s | \{ [A-Za-z_]+ \}
       | \$[A-Z_][A-Z\d_]* | \$[a-z]+(_[a-z\d]+)+ | \$[Ee]nv:\w+
       | %[A-Za-z_]\w*% | @[A-Z_]+@ | __[A-Z_]+__ | <[A-Za-z][A-Za-z _-]*>
    )$""",
    re.VERBOSE,
)


def is_template(secret: str) -> bool:
    return bool(_TEMPLATE.search(secret.strip()))


def find_unfit_keys(data: object, is_stored: Callable[[str], bool]) -> Iterator[Problem]:
    """In a document as it was given, which is otherwise valid. A stored key passes, since a far
    end has it too."""
    for index, tunnel in enumerate(list_in(data, "ipsec")):
        key, cut = read_note(tunnel.get("psk"))
        if uses_certificates(tunnel) or (isinstance(key, str) and is_stored(key)):
            continue
        if cause := _why_unfit(key, cut):
            yield Problem(("ipsec", index, "psk"), cause)


def _why_unfit(key: object, cut: str | None) -> str | None:
    if key == NONE:
        return "can be removed only for `certificate`, `private_key` and `remote_ca`"
    if cut:
        return f"{cut}: put the whole key in single quotes"
    if not isinstance(key, str):
        return None
    if is_template(key):
        return "is a template that was not expanded: give the key itself"
    if len(key) < MIN_LENGTH:
        return f"must have at least {MIN_LENGTH} characters, and should have {ADVISED_LENGTH}"
    return None


def find_weak_keys(document: Document) -> Iterator[Advice]:
    """Warnings, of stored keys too."""
    for tunnel in document.ipsec:
        if not tunnel.psk:
            continue
        key = tunnel.psk.get_secret_value()
        if is_template(key):
            flaw = "is a template that was not expanded"
        elif len(key) < ADVISED_LENGTH:
            flaw = f"has under {ADVISED_LENGTH} characters"
        else:
            continue
        yield Advice(
            "weak_key",
            tunnel.name,
            f"The pre-shared key of IPsec tunnel '{tunnel.name}' {flaw}, so it may be guessed.",
            "Give both ends a long, random one.",
        )
