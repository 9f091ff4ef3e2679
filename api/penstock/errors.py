"""The errors that an operator is meant to read."""

import logging
import traceback
from http import HTTPStatus

from penstock.wording import for_page


class PenstockError(Exception):
    """Says what is wrong and, where it can, what to do. It never holds a secret."""

    status = HTTPStatus.CONFLICT  # when it answers a request

    @property
    def message(self) -> str:
        """As a page shows it."""
        return for_page(str(self))


class NotFoundError(PenstockError):
    status = HTTPStatus.NOT_FOUND


class ForbiddenError(PenstockError):
    status = HTTPStatus.FORBIDDEN


class StaleError(PenstockError):
    """What the caller meant to change has changed since they read it."""

    status = HTTPStatus.PRECONDITION_FAILED


class UnavailableError(PenstockError):
    status = HTTPStatus.SERVICE_UNAVAILABLE


def describe(error: Exception) -> str:
    """In words that a page can show."""
    if isinstance(error, OSError):
        subject = f"{error.filename}: " if error.filename else ""
        return for_page(f"{subject}{error.strerror or error}.")
    return error.message if isinstance(error, PenstockError) else for_page(str(error))


def log_without_values(log: logging.Logger, error: BaseException) -> None:
    """For an error that nobody foresaw, whose message could hold a secret."""
    place = "".join(traceback.format_tb(error.__traceback__))
    log.error("Unexpected %s:\n%s", type(error).__name__, place.rstrip())
