"""The test of a new version. Its unit reboots into the old one unless this returns in time."""

import logging
import time

from penstock.appliance.boot import Boot
from penstock.appliance.places import Places
from penstock.cli.client import Client
from penstock.cli.connect import connect_locally
from penstock.errors import PenstockError

STEADY_LOOKS = 10
_LOOK_SECONDS = 1

log = logging.getLogger(__name__)


def find_fault(api: Client, *, must_forward: bool) -> str | None:
    """Peers are left out: whether they answer is not this version's doing."""
    try:
        status, port = api.get("status"), api.get("appliance")["management_port"]
    except PenstockError as error:
        return str(error)
    if not (port and port["addresses"]):
        return "The management port has no address."
    fault: str | None = status["fault"]
    return fault if must_forward else None


def see_through(places: Places) -> None:
    boot, api = Boot(places), connect_locally(places.state, timeout=30)
    good_looks, last_fault = 0, None
    while good_looks < STEADY_LOOKS:
        time.sleep(_LOOK_SECONDS)
        fault = find_fault(api, must_forward=boot.record.must_forward == "1")
        if fault and fault != last_fault:
            log.warning("Not healthy yet: %s", fault)
        good_looks, last_fault = 0 if fault else good_looks + 1, fault
    boot.keep_slot()
    log.info("Version %s is healthy, and stays", boot.version)
