"""A simulated robot with the bridge and the watchdog, on loopback. See --show-args."""

from legbridge.ros.launching.launch_files import bridge_launch
from legbridge.sim.launching import SimulationPlan


def generate_launch_description():
    return bridge_launch("sim.launch.py", SimulationPlan)
