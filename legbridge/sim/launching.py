"""The nodes of a simulation, for its launch file and for `legbridge sim` alike."""

from __future__ import annotations

import importlib.util
import json

from legbridge.control.loading import SIMULATED_FALLBACK
from legbridge.control.parameters import BridgeParameters
from legbridge.errors import InputError
from legbridge.parameter_files import read_values
from legbridge.parameters import flatten
from legbridge.robot import Robot
from legbridge.ros.launching.plan import (
    COMMON_OPTIONS,
    Options,
    Plan,
    Values,
    name_or_path,
    shared_settings,
)
from legbridge.ros.network import simulation_environment
from legbridge.sim.parameters import SimParameters


class SimulationPlan(Plan):
    """The bridge and the simulator are made to agree on robot, driver and topics."""

    OPTIONS = (*COMMON_OPTIONS, "view", "harness", "alone", "use_sim_time")

    def __init__(self, options: Options) -> None:
        for module in ("rclpy", "mujoco", *(["viser"] if options.view else [])):
            if importlib.util.find_spec(module) is None:
                raise ModuleNotFoundError(name=module)
        super().__init__(options)
        self.environment = simulation_environment()
        self._world = shared_settings(SimParameters, "sim", options)

    @property
    def named_driver(self) -> str:
        return super().named_driver or self._world.driver

    def _wants_fallback(self) -> bool:
        options = self.options
        try:
            given = read_values(
                BridgeParameters, "bridge", [options.params], options.namespace
            )
            is_go2 = self.robot.has_same_legs(Robot.load())
        except InputError:  # the bridge will say what is wrong
            return False
        return is_go2 and "fallback_policy" not in given

    def _values(self) -> dict[str, Values]:
        options, given = self.options, self.bridge
        robot = name_or_path(options.robot) or given.robot
        policy = name_or_path(options.policy) or next(iter(given.policy_files), "")

        bridge = super()._values()["bridge"]
        bridge.update(simulated=True, follow_trainer=True, driver=self.named_driver)
        if not policy and (robot or self._world.robot).lower() in ("", "go2"):
            bridge["policies"] = "[trot, stairs]"
            bridge["get_up_policy"] = "" if given.get_up_policy else "get-up"
        if self._wants_fallback():
            bridge["fallback_policy"] = SIMULATED_FALLBACK

        sim: Values = {
            "robot": "" if self._world.robot else self.robot_source,
            "driver": self.named_driver,
            "isolated": not options.alone,
            "world.harness": options.harness,
            "view": options.view,
            "publish_clock": options.use_sim_time,
        }
        defaults = BridgeParameters()
        if given.inputs.map_type != defaults.inputs.map_type:
            sim["map.type"] = given.inputs.map_type
        for name, value in flatten(given.joint_state).items():
            if value != getattr(defaults.joint_state, name):
                sim[f"joint_state.{name}"] = json.dumps(value)
        if options.alone:
            return {"sim": sim}
        return {"bridge": bridge, "watchdog": {"simulated": True}, "sim": sim}
