"""Sections of text, redrawn in place on a terminal."""

import os
import shutil
import sys
from collections.abc import Iterable, Sequence

from penstock.cli.output import harmless

_BOLD, _PLAIN = "\033[1m", "\033[0m"
_UP, _CLEAR_LINE, _CLEAR_BELOW = "\033[A", "\033[K", "\033[J"


class Screen:
    def __init__(self) -> None:
        self.redraws = sys.stdout.isatty() and os.environ.get("TERM") != "dumb"
        self._styled = self.redraws and not os.environ.get("NO_COLOR")
        self._lines_drawn = 0

    def bold(self, text: str) -> str:
        return f"{_BOLD}{text}{_PLAIN}" if self._styled else text

    def draw(self, sections: Iterable[Sequence[str]]) -> None:
        """Each begins with its heading. Without a terminal, it goes below the last drawing."""
        width, height = shutil.get_terminal_size()
        # A line that wrapped or scrolled away would put the next drawing in the wrong place.
        longest = width - 1 if self.redraws else None
        lines = []
        for section in sections:
            heading, *rows = (harmless(line)[:longest] for line in section)
            lines += ["", self.bold(heading), *rows]
        if self.redraws:
            if (hidden := len(lines) - height) > 0:
                lines[height - 1] = f"{hidden + 1} more lines need a taller terminal"[:longest]
            lines = lines[1:height]
            text = "".join(f"{line}{_CLEAR_LINE}\n" for line in lines)
            print(f"\r{_UP * self._lines_drawn}{text}{_CLEAR_BELOW}", end="", flush=True)
        else:
            print("\n".join(lines if self._lines_drawn else lines[1:]), flush=True)
        self._lines_drawn = len(lines)
