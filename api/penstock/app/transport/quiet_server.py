"""Uvicorn's server, without its ten wake-ups a second."""

import asyncio
from email.utils import formatdate
from types import FrameType

import uvicorn
from uvicorn.server import ServerState


class _DatedState(ServerState):
    """Makes the `Date` header when a request comes, so that no timer need keep it fresh."""

    @property
    def default_headers(self) -> list[tuple[bytes, bytes]]:
        return [(b"date", formatdate(usegmt=True).encode()), *self._others]

    @default_headers.setter
    def default_headers(self, headers: list[tuple[bytes, bytes]]) -> None:
        self._others = headers


class QuietServer(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.server_state = _DatedState()
        self._is_ending = asyncio.Event()

    async def main_loop(self) -> None:
        await self._is_ending.wait()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        super().handle_exit(sig, frame)
        asyncio.get_running_loop().call_soon_threadsafe(self._is_ending.set)
