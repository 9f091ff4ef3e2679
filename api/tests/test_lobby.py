"""What callers without credentials can take from those who have them."""

import asyncio
import socket
import threading
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import httpx
import pytest
import uvicorn

from penstock.access.throttle import WAITING_BY_ADDRESS, source_of
from penstock.app.application import create_app
from penstock.app.transport.listener import listen
from penstock.app.transport.lobby import Lobby

PATIENCE = 60
PLACES = 4


@pytest.fixture
def connect(services):
    with ExitStack() as stack:
        lobby = stack.enter_context(Lobby(listen("127.0.0.1", 0), PLACES))
        address, app = lobby.getsockname(), lobby.around(create_app(services))
        config = uvicorn.Config(app, lifespan="off", log_config=None, timeout_keep_alive=PATIENCE)
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([lobby],))
        thread.start()
        stack.callback(thread.join)
        stack.callback(setattr, server, "should_exit", True)

        def connect_from(source):
            connection = HTTPConnection(*address, PATIENCE, (source, 0))
            stack.enter_context(closing(connection)).connect()
            return connection

        yield connect_from


def status_over(connection, client):
    connection.request("GET", "/api/v1/users", headers=dict(client.headers))
    with connection.getresponse() as response:
        response.read()
        return response.status


def test_idle_strangers_push_out_only_their_own(connect, admin):
    known, elsewhere = connect("127.0.0.1"), connect("127.0.0.2")
    assert status_over(known, admin) == 200
    crowd = [connect("127.0.0.1") for _ in range(10 * PLACES)]
    assert {stranger.sock.recv(1) for stranger in crowd[:-PLACES]} == {b""}
    for connection in (known, elsewhere, connect("127.0.0.1")):
        assert status_over(connection, admin) == 200


def test_a_closed_connection_frees_its_place(connect, admin):
    first = connect("127.0.0.1")
    for _ in range(2 * PLACES):
        passing = connect("127.0.0.1").sock
        passing.shutdown(socket.SHUT_WR)
        assert passing.recv(1) == b""
    assert status_over(first, admin) == 200


def test_sources_as_an_ipv6_listener_sees_them():
    assert source_of("::ffff:192.0.2.9") == "192.0.2.9"
    assert source_of("fe80::1%eth0") == source_of("fe80::2")


def test_a_crowd_of_logins_waits_outside_the_threads(services, admin):
    transport = httpx.ASGITransport(create_app(services))

    async def crowd():
        async with httpx.AsyncClient(transport=transport, base_url="http://[::1]") as client:
            async with services.turns.take("192.0.2.9"):
                posts = (
                    client.post("/api/v1/login", json=[]) for _ in range(WAITING_BY_ADDRESS + 1)
                )
                logins = [asyncio.create_task(post) for post in posts]
                refused = await next(asyncio.as_completed(logins))
                assert (refused.status_code, refused.headers["retry-after"]) == (429, "2")
                assert (await client.get("/api/v1/users", headers=admin.headers)).is_success
            statuses = [response.status_code for response in await asyncio.gather(*logins)]
            assert statuses.count(422) == WAITING_BY_ADDRESS
            assert (await client.post("/api/v1/login", json=[])).status_code == 422

    asyncio.run(crowd())
