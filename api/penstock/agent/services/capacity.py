"""How much this machine will carry."""

import threading
import time

from penstock.agent.agent import Agent
from penstock.channel.operations import CapacityOperations, HardwareOperations
from penstock.errors import PenstockError
from penstock.hardware.costs.calibration import Calibration, calibrate
from penstock.sizing.drivers import DriverMeter, devices_of
from penstock.sizing.forecast import forecast, this_machine
from penstock.sizing.modes import ModePlan, plan_modes
from penstock.sizing.views import Forecast, Size
from penstock.supervision.process import find_penstockd

# Any viewer may ask, so one that failed or was disturbed is not tried again at once.
_RETRY_SECONDS = 300


class CapacityService(CapacityOperations):
    def __init__(
        self, agent: Agent, hardware: HardwareOperations, driver_meter: DriverMeter
    ) -> None:
        self._agent = agent
        self._hardware = hardware
        self._driver_meter = driver_meter
        self._calibrating = threading.Lock()
        self._outcomes: dict[str, tuple[Calibration | str, float]] = {}  # and until when it holds

    def capacity(self, size: Size) -> Forecast:
        document = self._agent.current.configuration.document
        placement = self._agent.machine.place(document)
        cores = self._agent.machine.calibration_cores(placement, beside_traffic=True)
        calibration = self._calibration(document.dataplane.crypto, cores)
        measured = self._driver_meter.measurements(devices_of(document))
        inventory = self._hardware.inventory()
        return forecast(this_machine(document, inventory, placement, calibration, measured), size)

    def mode_plans(self) -> list[ModePlan]:
        return plan_modes(self._agent.current.configuration.document, self._agent.machine.place)

    def _calibration(self, crypto: str, cores: list[int]) -> Calibration:
        outcome, until = self._outcomes.get(crypto, ("", 0))
        if time.monotonic() > until:
            if not self._calibrating.acquire(blocking=False):
                raise PenstockError("The machine is being calibrated; try again in a few seconds.")
            try:
                outcome = calibrate(find_penstockd(), crypto, cores)
            except PenstockError as error:
                outcome = str(error)
            finally:
                is_good = isinstance(outcome, Calibration) and not outcome.was_busy
                until = float("inf") if is_good else time.monotonic() + _RETRY_SECONDS
                self._outcomes[crypto] = outcome, until
                self._calibrating.release()
        if isinstance(outcome, str):
            raise PenstockError(outcome)
        return outcome
