"""How the appliance's programs log. The journal goes into support bundles, so it gets no secret."""

import logging
import sqlite3
import sys
import threading
import traceback
from types import TracebackType

from penstock.errors import PenstockError

# Any other error's message may quote the value that it is about.
_ERRORS_WITHOUT_VALUES = (
    PenstockError,
    OSError,
    ImportError,
    AttributeError,
    NameError,
    sqlite3.Error,
)

log = logging.getLogger(__name__)


class _Formatter(logging.Formatter):
    def formatException(  # noqa: N802
        self,
        ei: tuple[type[BaseException] | None, BaseException | None, TracebackType | None],
    ) -> str:
        _, error, frames = ei
        message = f": {error}" if isinstance(error, _ERRORS_WITHOUT_VALUES) else ""
        return "".join([*traceback.format_tb(frames), type(error).__name__, message])


def _log_uncaught(error: BaseException | None) -> None:
    if not isinstance(error, SystemExit):
        log.error("Unexpected error:", exc_info=error)


def log_to_journal() -> None:
    """It adds the time and the source itself."""
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.INFO, handlers=[handler])
    logging.getLogger("httpx").setLevel(logging.WARNING)
    sys.excepthook = lambda _kind, error, _frames: _log_uncaught(error)
    threading.excepthook = lambda caught: _log_uncaught(caught.exc_value)
