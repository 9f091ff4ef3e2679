"""Whatever charon answers, the agent gets a result or one kind of error, and soon."""

import socket
import struct
import threading
from contextlib import suppress
from itertools import repeat

import pytest

from penstock.ipsec.ike.session import CharonUnreachableError, session_at

RESPONSE, CONFIRMATION, UNKNOWN_EVENT, EVENT = b"\1", b"\5", b"\6", b"\7"


def framed(packet):
    return struct.pack("!I", len(packet)) + packet


def endless_events():
    yield framed(CONFIRMATION)
    yield from repeat(framed(EVENT + b"\7list-sa" + b"\3\1k\xff\xff" + bytes(0xFFFF)))


REPLIES = {
    "no field": ("connections", lambda: [framed(RESPONSE)]),
    "empty": ("connections", lambda: [framed(b"")]),
    "cut short": ("connections", lambda: [framed(RESPONSE + b"\3\5conns\xff")]),
    "a value for a list": ("connections", lambda: [framed(RESPONSE + b"\3\5conns\0\1x")]),
    "huge": ("connections", lambda: [b"\xff" * 4, bytes(100)]),
    "no such event": ("sas", lambda: [framed(UNKNOWN_EVENT)]),
    "endless": ("sas", endless_events),
}


@pytest.mark.parametrize("case", REPLIES)
def test_nonsense_counts_as_no_answer(tmp_path, case):
    request, reply = REPLIES[case]

    def answer():
        with listener.accept()[0] as agent, suppress(OSError):
            for piece in reply():
                agent.sendall(piece)
            while agent.recv(4096):
                pass

    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(tmp_path / "v"))
        listener.listen()
        threading.Thread(target=answer, daemon=True).start()
        with pytest.raises(CharonUnreachableError), session_at(tmp_path / "v", 600) as session:
            getattr(session, request)()
