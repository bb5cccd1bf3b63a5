"""All the guards that watch the robot in every mode, each at its own rate."""

from __future__ import annotations

from legbridge.control.alarms import Alarm
from legbridge.control.driver import Driver
from legbridge.control.guards.health import HealthGuards
from legbridge.control.guards.sensors import SENSOR_PERIOD, SensorGuards
from legbridge.control.guards.states import StateGuards
from legbridge.control.guards.timing import TimingGuards
from legbridge.control.modes import FIXED_POSE, STIFF, Mode
from legbridge.control.parameters import BridgeParameters
from legbridge.control.schedule import Schedule
from legbridge.robot import Robot
from legbridge.state import Health, Reading

_HEALTH_PERIOD = 0.04  # s


class Guards:
    def __init__(self, robot: Robot, driver: Driver) -> None:
        self.states = StateGuards(robot)
        self.timing = TimingGuards(driver.sends_torques)
        self.health = Health()
        """What the robot last reported about itself."""
        self._driver = driver
        self._sensors = SensorGuards(may_lack_orientation=driver.is_wired_by_user)
        self._health = HealthGuards(robot)
        self._sensor_schedule = Schedule(SENSOR_PERIOD)
        self._health_schedule = Schedule(_HEALTH_PERIOD)

    def check_reading(
        self, now: float, reading: Reading, mode: Mode, parameters: BridgeParameters
    ) -> list[Alarm]:
        """Its state must be valid."""
        state = reading.state
        guards = parameters.guards
        speeds = guards.max_joint_speed
        if mode is Mode.GETTING_UP:
            speeds = (parameters.get_up.max_joint_speed,) * 3
        alarms = self.states.check(now, state, guards.max_tilt, speeds)
        if reading.is_fresh:
            alarms += self.timing.on_fresh_state(now, reading.lag, guards)
            if self._sensor_schedule.is_due(now):
                alarms += self._sensors.check(now, state, guards, self.is_held(mode))
        if self._health_schedule.is_due(now):
            self.health = self._driver.health()
            alarms += self._health.check(now, self.health, guards, mode in STIFF)
        return alarms

    def check_time(
        self, now: float, mode: Mode, parameters: BridgeParameters
    ) -> list[Alarm]:
        """Call at each step, and before each request."""
        guards = parameters.guards
        can_wait = mode is Mode.TAKING_OVER or self.is_held(mode)
        silence = self.timing.check_silence(now, guards, can_wait)
        return silence + self.timing.check_loop(now, guards, mode in STIFF)

    def is_held(self, mode: Mode) -> bool:
        """Whether the motors keep a fixed pose by themselves, with no states."""
        return mode in FIXED_POSE and not self._driver.sends_torques
