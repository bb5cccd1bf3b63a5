"""A simulated robot with the bridge and the watchdog, on loopback. See --show-args."""

from legbridge.ros.launching.launch_files import bridge_launch, launch_file


@launch_file
def generate_launch_description():
    from legbridge.sim.launching import SimulationPlan

    return bridge_launch("sim.launch.py", SimulationPlan)
