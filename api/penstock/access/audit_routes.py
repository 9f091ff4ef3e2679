"""What a request does, in words that are derived from its route's name and path.

A route named `rotate_key` at `/wireguard/{tunnel}/key` reads as "rotated the key of tunnel 'wg0'",
with no entry here. The tables only mend the words where the code's are not a reader's.
"""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from urllib.parse import unquote

from penstock.config.problems import quote

_VERBS = {"create": "add", "delete": "remove", "patch": "change", "put": "replace"}
_PAST = {"make": "made", "set": "set", "reset": "reset", "send": "sent", "run": "ran"}
_PAST |= {"cancel": "cancelled", "take": "took"}
_NOUNS = {
    "config": "configuration",
    "dataplane": "dataplane settings",
    "ipsec": "IPsec tunnel",
    "prometheus": "Prometheus",
    "psk": "preshared key",
    "system": "system settings",
    "wireguard": "tunnel",
}
# By a route's name. What its path names follows.
_PHRASES = {
    "create_peer": "add a peer to",
    "export_capture": "capture packets",
    "export_ipsec": "export the far side's file of",
    "export_new_peer": "export the file of a new peer of",
    "export_peer": "export a peer's file from",
    "import_wg_quick": "import a wg-quick file",
    "ping": "send a ping",
    "put_update": "install an update",
    "reboot": "reboot the appliance",
    "power_off": "power the appliance off",
    "roll_back": "roll back to",
    "rotate_key_pair": "rotate the key pair of a peer of",
    "rotate_preshared_key": "rotate the preshared key of a peer of",
    "set_up": "set up the gateway",
    "change_password": "change their password",
    "stay_in_slot": "cancel the switch to the other version",
    "switch_slot": "switch to the other version",
}
_PARTICLES = ("in", "out", "up", "off", "back")
_INDEFINITE = ("add", "make", "restore", "import", "generate")


@dataclass(frozen=True)
class Deed:
    verb: str
    rest: str
    is_plain_edit: bool = False  # a revision's summary says all that it does

    @property
    def present(self) -> str:
        return f"{self.verb} {self.rest}".strip()

    @property
    def past(self) -> str:
        return f"{_past_of(self.verb)} {self.rest}".strip()


def _past_of(verb: str) -> str:
    if re.fullmatch(r"[^aeiou]*[aeiou][^aeiouwxy]", verb):  # stop, log
        return _PAST.get(verb, f"{verb}{verb[-1]}ed")
    return _PAST.get(verb, re.sub(r"(?<=[^aeiou])y$", "i", verb).removesuffix("e") + "ed")


class RouteWords:
    def __init__(
        self, routes: Iterable[tuple[str, str, str]], name_of_token: Callable[[str], str]
    ) -> None:
        """A route is its method, its path with `{parameters}`, and its name."""
        self._name_of_token = name_of_token
        self._routes: dict[tuple[str, int], list[tuple[list[str], str]]] = {}
        for method, path, name in sorted(routes, key=lambda route: route[1].count("{")):
            segments = path.split("/")
            self._routes.setdefault((method, len(segments)), []).append((segments, name))

    def deed_of(self, action: str) -> Deed:
        """`action` is as the log has it: a method, and a path with its names percent-encoded."""
        method, _, path = action.partition(" ")
        segments = path.split("/")
        for pattern, name in self._routes.get((method, len(segments)), ()):
            pairs = list(zip(pattern, segments, strict=True))
            if all(wanted == given or wanted.startswith("{") for wanted, given in pairs):
                named = [
                    (_kind_of(pattern[index - 1]), unquote(given))
                    for index, (wanted, given) in enumerate(pairs)
                    if wanted.startswith("{")
                ]
                return self._deed(name, named)
        return Deed("send", f"the request {quote(unquote(action))}")  # of another release

    def _deed(self, route_name: str, named: list[tuple[str, str]]) -> Deed:
        subject = " of ".join(self._thing(kind, value) for kind, value in reversed(named))
        if route_name in _PHRASES:
            verb, _, rest = _PHRASES[route_name].partition(" ")
            return Deed(verb, f"{rest} {subject}".strip(), route_name.startswith("create_"))
        first, *others = route_name.split("_")
        verb, noun = _VERBS.get(first, first), " ".join(_NOUNS.get(w, w) for w in others)
        if named:  # the path names the thing itself
            noun = noun.removeprefix(named[-1][0]).strip()
        if noun and noun not in _PARTICLES:
            noun = _with_article(noun, is_definite=verb not in _INDEFINITE)
        return Deed(verb, " of ".join(filter(None, [noun, subject])), first in _VERBS)

    def _thing(self, kind: str, value: str) -> str:
        if kind == "token":
            return f"token {self._name_of_token(value)}"
        return f"{kind} {value if kind == 'revision' and value.isdecimal() else quote(value)}"


def _kind_of(segment: str) -> str:
    return _NOUNS.get(segment, segment.removesuffix("s").replace("-", " "))


def _with_article(noun: str, *, is_definite: bool) -> str:
    if is_definite:
        return f"the {noun}"
    if noun.endswith("s"):
        return noun
    return f"{'an' if re.match(r'[aeioAEIO]|up', noun) else 'a'} {noun}"
