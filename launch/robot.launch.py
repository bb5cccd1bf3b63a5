"""The bridge and the watchdog for a real robot. --show-args lists the arguments."""

from legbridge.ros.launching.launch_files import bridge_launch
from legbridge.ros.launching.plan import Plan


def generate_launch_description():
    return bridge_launch("robot.launch.py", Plan)
