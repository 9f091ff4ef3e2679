"""The api's process, as the agent starts it: `-m penstock.app.process STATE-DIR LISTENER-FD`.

It opens what it needs as root, and reads nothing from the network until it has given root up.
"""

import gc

if __name__ == "__main__":
    gc.disable()  # until it serves: nearly all that the imports make is there to stay

import asyncio
import logging
import os
import socket
import sys
import threading
from dataclasses import replace
from http import HTTPStatus

import uvicorn
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from penstock.access.audit import Audit
from penstock.access.schema import open_accounts
from penstock.access.setup import SetupSecret
from penstock.access.tokens import Tokens
from penstock.access.users import Users
from penstock.app.application import create_app
from penstock.app.context import Services
from penstock.app.guard import AT_CONSOLE
from penstock.app.privileges import drop_privileges
from penstock.app.transport.https import Https
from penstock.app.transport.listener import address_of
from penstock.app.transport.lobby import Lobby
from penstock.app.transport.quiet_server import QuietServer
from penstock.app.transport.self_signed import default_context, ensure_certificate
from penstock.app.webui import find_webui
from penstock.channel.client import agent_at
from penstock.errors import PenstockError, describe
from penstock.garbage import ALLOCATIONS_PER_COLLECTION
from penstock.host.heartbeat import start_heartbeat
from penstock.host.sockets import listen_at
from penstock.state import StateDirectory

_LARGEST_MESSAGE = 1 << 20  # on a WebSocket

log = logging.getLogger(__name__)


def _open_services(state: StateDirectory) -> Services:
    database = open_accounts(state.accounts, as_owner=True)
    users = Users(database)
    if is_new := not users.all():
        log.info("There is no account yet; the secret for the first is in %s", state.setup_secret)
    os.chdir(state.agent_socket.parent)
    return Services(
        agent=agent_at(state.agent_socket.name),
        users=users,
        tokens=Tokens(database),
        audit=Audit(database),
        setup=SetupSecret(state.setup_secret, is_needed=is_new),
    )


def _at_console(app: ASGIApp) -> ASGIApp:
    async def marked(scope: Scope, receive: Receive, send: Send) -> None:
        await app({**scope, AT_CONSOLE: True}, receive, send)

    return marked


def _only_metrics(app: ASGIApp) -> ASGIApp:
    """For the appliance's own Prometheus, which thus needs no token that could be revoked."""

    async def narrowed(scope: Scope, receive: Receive, send: Send) -> None:
        is_scrape = (scope["method"], scope["path"]) == ("GET", "/metrics")
        answer = _at_console(app) if is_scrape else Response(status_code=HTTPStatus.NOT_FOUND)
        await answer(scope, receive, send)

    return narrowed


def _server(app: ASGIApp, *, has_websockets: bool = False) -> uvicorn.Server:
    config = uvicorn.Config(
        app,
        http="h11",
        ws="websockets" if has_websockets else "none",
        ws_max_size=_LARGEST_MESSAGE,
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=3,
    )
    config.load()
    return QuietServer(config)


async def _serve(servers: dict[uvicorn.Server, socket.socket]) -> None:
    await asyncio.gather(*(server.serve([listener]) for server, listener in servers.items()))


def run(
    state: StateDirectory,
    listener: socket.socket,
    *,
    for_prometheus: socket.socket | None = None,
    grafana_port: int | None = None,
) -> None:
    services, address, https = _open_services(state), address_of(listener), None
    services = replace(services, listens_at=listener.getsockname()[:2])
    if not address.is_loopback:
        https = Https(default_context(state.tls_directory, address), services.agent)
        self_signed = ensure_certificate(state.tls_directory, address).certificate.read_text()
        services = replace(services, renew_certificate=https.renew, self_signed=self_signed)
    app = create_app(services, find_webui())
    lobby = Lobby(listener)
    front: ASGIApp = app
    if grafana_port:
        from penstock.app.grafana import WithGrafana  # with an HTTP client, slow to import

        front = WithGrafana(app, services, grafana_port)
    public = _server(lobby.around(front), has_websockets=bool(grafana_port))
    servers = {public: lobby, _server(_at_console(app)): listen_at(state.local_socket, 0o600)}
    if for_prometheus:
        servers[_server(_only_metrics(app))] = for_prometheus
    drop_privileges()
    start_heartbeat()
    if https:
        public.config.ssl = https.context
        https.renew()
        threading.Thread(target=https.follow_agent, name="https", daemon=True).start()
    gc.freeze()  # keeps the lobby's collections short
    gc.set_threshold(ALLOCATIONS_PER_COLLECTION)
    gc.enable()
    asyncio.run(_serve(servers))


if __name__ == "__main__":
    logging.basicConfig(level=logging.INFO, format="penstock: %(message)s")
    try:
        run(StateDirectory(sys.argv[1]), socket.socket(fileno=int(sys.argv[2])))
    except (PenstockError, OSError) as error:
        sys.exit(f"penstock: The api cannot start: {describe(error)}")
