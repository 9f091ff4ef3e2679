"""Spares a change of peers or routes whatever is done for each port and tunnel."""

from collections.abc import Callable
from copy import copy
from functools import wraps
from typing import Any, Concatenate, ParamSpec, TypeVar

from penstock.config.model import Document
from penstock.config.prefixes.destinations import destinations_of

Rest = ParamSpec("Rest")
Result = TypeVar("Result")


def have_one_frame(old: Document, new: Document) -> bool:
    """If so, they differ only in peers and routes."""
    return destinations_of(old).frame is destinations_of(new).frame


def per_frame(
    work: Callable[Concatenate[Document, Rest], Result],
) -> Callable[Concatenate[Document, Rest], Result]:
    """For a function that reads only its arguments, and neither peers nor routes. Its last result
    is kept with the frame, so nobody may change that."""

    @wraps(work)
    def remembering(document: Document, /, *rest: Any, **named: Any) -> Result:
        results = destinations_of(document).frame.results
        last = results.get(work)
        if not last or last[0] != (rest, named):
            given = tuple(map(copy, rest)), {name: copy(each) for name, each in named.items()}
            last = results[work] = given, work(document, *rest, **named)
        result: Result = last[1]
        return result

    return remembering
