"""The problems of a whole document, as told to someone who sent only a part of it."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from penstock.config.places import with_places
from penstock.config.problems import ConfigError, Location, Problem


@contextmanager
def refusing_part(document: object, part: Location) -> Iterator[None]:
    """`part` is where in the document the request's body went."""
    try:
        yield
    except ConfigError as error:
        problems = with_places((_nearest(part, p) for p in error.problems), document)
        raise type(error)([_seen_from(part, problem) for problem in problems]) from None


def _is_within(part: Location, problem: Problem) -> bool:
    return problem.location[: len(part)] == part


def _nearest(part: Location, problem: Problem) -> Problem:
    return next((side for side in (problem, *problem.rivals) if _is_within(part, side)), problem)


def _seen_from(part: Location, problem: Problem) -> Problem:
    if _is_within(part, problem):
        return replace(problem, location=problem.location[len(part) :])
    return replace(problem, is_elsewhere=True)
