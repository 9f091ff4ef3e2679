"""Pauses that double, for whatever is tried again."""

import time

STEADY_SECONDS = 10  # what has lasted this long is not held to its earlier failures


class Backoff:
    def __init__(self, shortest: float, longest: float, *, prompt: int = 0) -> None:
        """The first `prompt` pauses are none."""
        self._shortest, self._longest, self._prompt = shortest, longest, prompt
        self.reset()

    def reset(self) -> None:
        self._prompt_left, self._pause = self._prompt, self._shortest

    def next_pause(self) -> float:
        if self._prompt_left:
            self._prompt_left -= 1
            return 0
        pause, self._pause = self._pause, min(2 * self._pause, self._longest)
        return pause


class Retry:
    """When to start again what ought to last: at once, and later if it keeps failing."""

    def __init__(self, longest: float = 5) -> None:
        self._backoff = Backoff(longest / 50, longest, prompt=1)
        self._began_at = 0.0
        self.due_at = 0.0

    @property
    def is_due(self) -> bool:
        return time.monotonic() >= self.due_at

    def began(self) -> None:
        self._began_at = time.monotonic()

    def failed(self) -> None:
        now = time.monotonic()
        if now - self._began_at > STEADY_SECONDS:
            self._backoff.reset()
        self.due_at = now + self._backoff.next_pause()
