"""Without its timer, the server must still date its replies and heed a signal."""

import signal
import socket
import subprocess
import sys
from email.utils import parsedate_to_datetime

import httpx

from lab.wait import PATIENCE

TWO_SERVERS = """
import asyncio, socket, sys, uvicorn
from starlette.responses import Response
from penstock.app.transport.quiet_server import QuietServer

async def serve():
    listeners = socket.socket(fileno=int(sys.argv[1])), socket.create_server(("127.0.0.1", 0))
    config = uvicorn.Config(Response(), lifespan="off", log_level="error")
    await asyncio.gather(*(QuietServer(config).serve([each]) for each in listeners))

asyncio.run(serve())
"""


def test_replies_are_dated_and_sigterm_ends_every_server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, "-c", TWO_SERVERS, str(listener.fileno())]
        with subprocess.Popen(command, pass_fds=[listener.fileno()]) as process:
            try:
                url = f"http://127.0.0.1:{listener.getsockname()[1]}"
                reply = httpx.get(url, timeout=PATIENCE, trust_env=False)
                assert parsedate_to_datetime(reply.headers["date"]).tzinfo
                process.terminate()
                assert process.wait(PATIENCE) == -signal.SIGTERM
            finally:
                process.kill()
