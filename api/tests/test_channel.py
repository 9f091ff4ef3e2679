"""The typed interface between the api and the agent, over its socket."""

import json
import socket
import subprocess
import sys
from ipaddress import ip_address
from unittest.mock import Mock

import pytest

from penstock.channel.client import AgentError, agent_at, as_json
from penstock.channel.messages import Counters, Terms, TunnelCounters
from penstock.channel.offers import offering
from penstock.channel.server import answering
from penstock.config.load import validate
from penstock.diagnostics.capture import Captured
from penstock.errors import NotFoundError
from penstock.revisions.edits import Edit


@pytest.fixture
def served(tmp_path):
    services = Mock()
    with answering(tmp_path / "agent", offering(services)):
        yield services


@pytest.fixture
def agent(served, tmp_path):
    return agent_at(str(tmp_path / "agent"))


def test_results_arrive_as_their_types(served, agent, data):
    served.document.ports.return_value = ports = validate(data).ports
    assert agent.document.ports() == ports

    tunnel = TunnelCounters({"up": 1}, ["büro"], ["up"], [None], {"rx_bytes": [2**63]})
    served.metrics.counters.return_value = counters = Counters(None, {"wg0": tunnel}, [], 0, 1, 0)
    assert agent.metrics.counters() == counters
    assert agent.metrics.counters().tunnels["wg0"].names == ["büro"]

    served.diagnostics.capture.return_value = captured = Captured(bytes(range(256)), 1, 0, "stop")
    assert agent.diagnostics.capture("ticket", "lan", [], "", 1, 1, 128) == captured


def test_a_result_can_be_passed_on_unread(served, agent):
    served.wireguard.free_addresses.return_value = ["a\nb"]
    assert as_json(agent.wireguard.free_addresses, "wg0") == b'["a\\nb"]'
    served.wireguard.free_addresses.side_effect = NotFoundError("There is no tunnel.")
    with pytest.raises(AgentError, match="no tunnel") as refusal:
        as_json(agent.wireguard.free_addresses, "wg0")
    assert refusal.value.status == 404


def test_arguments_arrive_as_their_types(served, agent):
    served.document.edit.side_effect = served.diagnostics.ping.side_effect = NotFoundError("No.")
    edit, terms = Edit(action="merge", value={"\ud800": "\ud800"}), Terms(author="user a")
    with pytest.raises(AgentError):
        agent.document.edit(edit, terms)
    served.document.edit.assert_called_once_with(edit=edit, terms=terms)
    with pytest.raises(AgentError):
        agent.diagnostics.ping("example.net", ip_address("10.1.0.1"), None, 1)
    assert served.diagnostics.ping.call_args.kwargs["source"] == ip_address("10.1.0.1")


@pytest.mark.parametrize(
    ("operation", "arguments", "status"),
    [
        ("wireguard.live_tunnels", {}, 404),  # the service has it, but it is not declared
        ("status.__init__", {}, 404),
        ("appliance.shut_down", {"how": "halt"}, 400),
        ("appliance.shut_down", {}, 400),
        ("appliance.shut_down", {"how": "reboot", "now": True}, 400),
        ("revisions.entries", {"before": None, "limit": 10**6}, 400),
    ],
)
def test_the_agent_takes_only_what_is_declared(served, tmp_path, operation, arguments, status):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(str(tmp_path / "agent"))
        connection.sendall(json.dumps([operation, arguments]).encode() + b"\n")
        with connection.makefile() as replies:
            assert json.load(replies)["status"] == status
    assert not served.mock_calls


def test_the_command_starts_without_the_agent_or_the_api():
    program = "import sys, penstock.cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"penstock.agent", "penstock.channel", "penstock.app"} & set(loaded)
