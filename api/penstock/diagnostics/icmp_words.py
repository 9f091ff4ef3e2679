"""ICMP errors in words (RFC 792, 1812 and 4443)."""

from penstock.diagnostics.echo import IcmpError

_NO_ROUTE = "it has no route to the address"
_NO_HOST = "the host is unreachable"
_FORBIDDEN = "a firewall or a route forbids it (administratively prohibited)"
_TOO_BIG = "the packet is too big for the next link"
_EXPIRED = "the time to live ran out, as it does in a routing loop"
_REJECTED = "it rejects echo requests"
_BAD_HEADER = "the packet's header is faulty"

# By family, and then by type and code, or by type alone.
_MEANINGS: dict[int, dict[tuple[int, ...], str]] = {
    4: {
        **dict.fromkeys([(3, 0), (3, 6), (3, 11)], _NO_ROUTE),
        **dict.fromkeys([(3, 2), (3, 3)], _REJECTED),
        **dict.fromkeys([(3, 9), (3, 10), (3, 13)], _FORBIDDEN),
        (3, 4): _TOO_BIG,
        (3,): _NO_HOST,
        (5,): "another router on its link is the better next hop (redirect)",
        (11,): _EXPIRED,
        (12,): _BAD_HEADER,
    },
    6: {
        **dict.fromkeys([(1, 1), (1, 6)], _FORBIDDEN),
        (1, 0): _NO_ROUTE,
        (1, 2): "the address is beyond the scope of the source",
        (1, 4): _REJECTED,
        (1, 5): "its policy refuses the source address",
        (1,): _NO_HOST,
        (2,): _TOO_BIG,
        (3,): _EXPIRED,
        (4,): _BAD_HEADER,
    },
}


def icmp_in_words(error: IcmpError) -> str:
    meanings = _MEANINGS[error.reporter.version]
    meaning = meanings.get((error.kind, error.code)) or meanings.get((error.kind,))
    unknown = f"an ICMP error of type {error.kind} and code {error.code}"
    return f"{error.reporter} reports: {meaning or unknown}."
