"""Puts the services together."""

from penstock.agent.agent import Agent
from penstock.agent.services.appliance import ApplianceService
from penstock.agent.services.capacity import CapacityService
from penstock.agent.services.diagnostics import DiagnosticsService
from penstock.agent.services.document import DocumentService
from penstock.agent.services.hardware import HardwareService
from penstock.agent.services.health import HealthService
from penstock.agent.services.ipsec import IpsecService
from penstock.agent.services.metrics import MetricsService
from penstock.agent.services.network import NetworkService
from penstock.agent.services.revisions import RevisionService
from penstock.agent.services.secrets import SecretService
from penstock.agent.services.status import StatusService
from penstock.agent.services.telemetry import TelemetryService
from penstock.agent.services.wireguard import WireguardService
from penstock.channel.operations import Operations
from penstock.diagnostics.log import RecentLog
from penstock.state import StateDirectory
from penstock.wgquick.branches import Branches


def operations_of(agent: Agent, state: StateDirectory, logs: list[RecentLog]) -> Operations:
    wireguard, ipsec = WireguardService(agent, state), IpsecService(agent, state)
    status = StatusService(agent, state, wireguard)
    hardware, telemetry = HardwareService(agent, status), TelemetryService(agent, state)
    return Operations(
        appliance=ApplianceService(agent),
        branches=Branches(lambda: agent.current.configuration),
        capacity=CapacityService(agent, hardware, telemetry.driver_meter),
        diagnostics=DiagnosticsService(agent, state, ipsec, logs),
        document=DocumentService(agent, wireguard, ipsec),
        hardware=hardware,
        health=HealthService(agent, state, telemetry.fresh_reading),
        ipsec=ipsec,
        metrics=MetricsService(agent, state),
        network=NetworkService(agent, state),
        revisions=RevisionService(agent),
        secrets=SecretService(agent),
        status=status,
        telemetry=telemetry,
        wireguard=wireguard,
    )
