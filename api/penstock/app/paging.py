"""Lists that come a page at a time."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any, Generic, TypeVar
from urllib.parse import urlencode

from fastapi import Query, Request
from pydantic import Field

from penstock.channel.messages import MAX_PAGE
from penstock.views import View

DEFAULT_LIMIT = 500

Item = TypeVar("Item")
Limit = Annotated[int, Query(ge=1, le=MAX_PAGE, description="The most items on a page.")]
Before = Annotated[int | None, Query(ge=1, le=2**53, description="As `next` gives it.")]
Cursor = Annotated[
    str | None,
    Query(pattern=r"^[0-9]{1,6}:", max_length=200, description="As `next` gives it; `N:` skips N."),
]


class Page(View, Generic[Item]):
    items: list[Item]
    next: str | None = Field(
        default=None, description="The path and query of the next page; null on the last."
    )


def next_page(request: Request, cursor: object) -> str:
    query = urlencode({**request.query_params, "cursor": cursor})
    return f"{request.scope['raw_path'].decode(errors='replace')}?{query}"


def page_of(
    request: Request, items: Sequence[Item], limit: int, cursor_of: Callable[[Item], object]
) -> dict[str, Any]:
    """`items` holds one more than the limit, if there are more."""
    following = next_page(request, cursor_of(items[limit - 1])) if len(items) > limit else None
    return {"items": items[:limit], "next": following}


def start_of(cursor: str | None) -> int:
    return int((cursor or "0").partition(":")[0])


def counted_page(request: Request, items: Sequence[Any], start: int, total: int) -> dict[str, Any]:
    """For a list whose items have no names to go on from."""
    end = start + len(items)
    following = next_page(request, f"{end}:") if end < total else None
    return {"items": items, "next": following, "total": total}
