"""One page of a list that is held in memory."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from django.core.paginator import Paginator
from django.http import QueryDict

from gridweb.dashboard.queries import changed

Item = TypeVar("Item")
PAGE_SIZE = 50


class Pager(NamedTuple):
    first: int
    last: int
    total: int
    previous: str | None  # links
    next: str | None


def paged(items: Sequence[Item], query: QueryDict, size: int = PAGE_SIZE) -> tuple[list[Item], Pager]:
    """The page that the query asks for, or the nearest that there is."""
    page = Paginator(items, size).get_page(query.get("page"))
    previous = changed(query, page=page.number - 1) if page.has_previous() else None
    following = changed(query, page=page.number + 1) if page.has_next() else None
    return list(page), Pager(page.start_index(), page.end_index(), len(items), previous, following)
