"""Values that must be used only once."""

from collections.abc import Hashable, Iterable, Iterator

from penstock.config.problems import Location, Problem, clash


def find_repeats(what: str, uses: Iterable[tuple[Hashable, Location, str]]) -> Iterator[Problem]:
    """Takes each value with its location and its owner."""
    first: dict[Hashable, tuple[Location, str]] = {}
    for value, location, owner in uses:
        where, other = first.setdefault(value, (location, owner))
        if where[:2] != location[:2]:
            yield clash(
                Problem(location, f"{what} {value} of {owner} is already used by {other}"),
                Problem(where, f"{what} {value} of {other} is already used by {owner}"),
            )
        elif where != location:
            yield Problem(location, f"{owner} has {what} {value} twice")
