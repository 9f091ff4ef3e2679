"""`penstock serve`: check everything, then change the machine, then undo it."""

import gc
import logging
import resource
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from penstock.access import schema
from penstock.agent.agent import Agent
from penstock.agent.api_process import running_api
from penstock.agent.config_file import ConfigFile
from penstock.agent.plan import find_problems
from penstock.agent.subsystems import Subsystems
from penstock.app.transport.listener import address_of, listen, parse_listen, url_of
from penstock.appliance.appliance import Appliance
from penstock.appliance.places import HTTPS_PORT, Places
from penstock.appliance.seed import store_seed
from penstock.channel.server import answering
from penstock.config.keys import public_key_of
from penstock.config.model import Document
from penstock.config.values import IPAddress
from penstock.database import refuse_later_format
from penstock.dataplane.dataplane import Dataplane
from penstock.diagnostics.log import keep_logs
from penstock.hardware.machine import Machine
from penstock.health.timeline import Timeline
from penstock.health.tracker import Health
from penstock.host import preflight
from penstock.host.heartbeat import start_heartbeat
from penstock.host.locks import NameTakenError
from penstock.host.resolver import Resolver
from penstock.lazy import once
from penstock.revisions.configuration import Configuration, build
from penstock.revisions.store import Store
from penstock.state import StateDirectory
from penstock.supervision.process import find_penstockd
from penstock.supervision.stop import Stop, StopRequested

_NAME_PATIENCE_SECONDS = 2

log = logging.getLogger(__name__)


def run_gateway(config: Path | None, state_dir: Path, listen_on: str) -> None:
    host, port = parse_listen(listen_on)
    start_heartbeat()
    with ExitStack() as stack:
        state = stack.enter_context(closing(StateDirectory(state_dir)))
        state.lock_if_present()
        state.require_guarded()
        store = stack.enter_context(closing(_open_store(state)))
        machine = Machine(state.hardware_records)
        file = ConfigFile(config, store, state.path) if config else None
        from_file = file.read_at_start(partial(find_problems, machine=machine)) if file else None
        first = from_file or _stored_configuration(store)
        preflight.check_machine()
        stop = Stop()
        subsystems = Subsystems(state, machine, find_penstockd(), stop)
        # An unconfirmed revision is about to be undone, and may have taken the address away.
        is_any_address_welcome = not from_file and store.fallback is not None
        coming = _inside_addresses(first.document)
        listener = stack.enter_context(
            listen(host, port, coming, any_address=is_any_address_welcome)
        )
        url, (address, port) = url_of(listener), listener.getsockname()[:2]
        if from_file:
            _check_patiently(subsystems.dataplane, first)

        stop.listen_to_signals()
        state.create()
        state.lock_if_present()
        store.create()
        if not address_of(listener).is_loopback:
            from penstock.app.transport.self_signed import default_context

            default_context(state.tls_directory, address_of(listener))

        health = Health(Timeline(state.events))
        agent = Agent(store, subsystems, machine, first, stop, health, file=file)
        open_services = stack.enter_context(_open_to_api(agent, state))
        start = agent.start_with_file if from_file else agent.start_with_stored
        with running_api(state, listener, partial(listen, address, port, any_address=True)):
            _serve(agent, url, start, open_services)


def run_appliance_agent(places: Places) -> None:
    """The agent alone: systemd runs the api."""
    start_heartbeat()
    with ExitStack() as stack:
        state = stack.enter_context(closing(StateDirectory(places.state)))
        state.create()
        state.lock_if_present()
        store = stack.enter_context(closing(_open_store(state)))
        store.create()
        machine, appliance = Machine(state.hardware_records, plans_boot=True), Appliance(places)
        stop = Stop()
        stop.listen_to_signals()
        subsystems = Subsystems(state, machine, find_penstockd(), stop, Resolver(appliance.look_up))
        appliance.seed_fault = store_seed(places.boot_partition, store)
        first = _stored_configuration(store)
        health = Health(Timeline(state.events))
        agent = Agent(store, subsystems, machine, first, stop, health, appliance)
        stack.enter_context(appliance.running())
        open_services = stack.enter_context(_open_to_api(agent, state))
        url = f"port {HTTPS_PORT} of the management port"
        _serve(agent, url, agent.start_with_stored, open_services)


def _open_store(state: StateDirectory) -> Store:
    refuse_later_format(state.accounts, schema.MIGRATIONS)
    return Store(state.revisions)


@contextmanager
def _open_to_api(agent: Agent, state: StateDirectory) -> Iterator[Callable[[], object]]:
    """The services wait for the first request, or for what this yields: traffic comes first."""
    logs = keep_logs(state.control_socket)

    @once
    def services() -> Callable[[bytes], bytes]:
        from penstock.agent.operations import operations_of
        from penstock.channel.offers import offering

        return offering(operations_of(agent, state, logs))

    def answer(request: bytes) -> bytes:
        return services()(request)

    with ExitStack() as stack:
        stack.callback(agent.jobs.close)  # even if the next line fails
        stack.enter_context(answering(state.agent_socket, answer))
        stack.callback(agent.jobs.close)  # before the channel waits for its callers
        yield services


def _stored_configuration(store: Store) -> Configuration:
    stored = store.document(store.latest)
    return build(stored, store.vault, stored)


def _inside_addresses(document: Document) -> list[IPAddress]:
    ports = [port for port in document.ports if "inside" in port.zones]
    return [a.ip for p in ports for a in p.addresses] + [
        a.ip for tunnel in document.wireguard for a in tunnel.addresses
    ]


def _check_patiently(dataplane: Dataplane, configuration: Configuration) -> None:
    """The dataplane of a killed run takes a moment to let go of its names."""
    deadline = time.monotonic() + _NAME_PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(NameTakenError):
            return dataplane.check(configuration)
        time.sleep(0.1)
    return dataplane.check(configuration)


def _serve(
    agent: Agent, url: str, start: Callable[[], None], open_services: Callable[[], object]
) -> None:
    # The dataplane inherits this, and holds two descriptors for each tunnel.
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    try:
        if agent.subsystems.dataplane.is_adopted:
            log.info("Adopting the running dataplane")
        start()
        open_services()
        gc.freeze()  # or a full collection walks every peer, and holds up a change for a second
        _announce(agent.current.configuration.document, url)
        agent.supervise()
    except StopRequested:
        agent.subsystems.close(after_failure=False)
    except BaseException:
        # As if the agent had been killed: what forwards goes on, for the next one to adopt.
        if agent.current.fault and not agent.subsystems.dataplane.is_adopted:
            agent.subsystems.close(after_failure=True)
        raise


def _announce(document: Document, url: str) -> None:
    for tunnel in document.wireguard:
        if tunnel.private_key:
            key = public_key_of(tunnel.private_key.get_secret_value())
            log.info("Tunnel %s: UDP port %d, public key %s", tunnel.name, tunnel.listen_port, key)
    log.info("Running at %s", url)
