"""Keep a simulation on loopback, off a real robot's DDS domain. It needs no ROS."""

from __future__ import annotations

import os
import re
import shlex
import socket
from contextlib import suppress
from importlib import metadata
from pathlib import Path
from typing import Mapping

from legbridge.errors import InputError, LegbridgeError
from legbridge.files import shipped

ROBOT_DOMAIN = 0
_HIGHEST_DOMAIN = 232
# Above 101, a domain's ports are among Linux's ephemeral ones.
_CANDIDATES = range(42, 102)
# By the first major version of rclpy in each.
_DISTRIBUTIONS = {8: "kilted", 7: "jazzy", 4: "iron", 3: "humble", 0: "foxy"}
_reservations: list[socket.socket] = []


def current_domain() -> int:
    """The DDS domain that the environment selects."""
    text = os.environ.get("ROS_DOMAIN_ID", "").strip() or str(ROBOT_DOMAIN)
    is_plain = text.isdecimal() and text == str(int(text))  # rcl reads 010 as octal
    if not is_plain or int(text) > _HIGHEST_DOMAIN:
        raise InputError(
            f"ROS_DOMAIN_ID must be a whole number from 0 to {_HIGHEST_DOMAIN}, "
            f"not {text!r}"
        )
    return int(text)


def distribution() -> str:
    """The name of the ROS 2 distribution. Later ones sort after earlier ones."""
    if os.environ.get("ROS_DISTRO"):
        return os.environ["ROS_DISTRO"]
    try:
        major = int(metadata.version("rclpy").partition(".")[0])
    except metadata.PackageNotFoundError:
        return ""
    return next(name for first, name in _DISTRIBUTIONS.items() if major >= first)


def discovery_harms_robot(middleware: str) -> bool:
    """From Kilted on, Fast DDS announces types in a way that crashes Cyclone 0.10.2.

    A profile can stop it.
    """
    if "fastrtps" not in middleware or current_domain() != ROBOT_DOMAIN:
        return False
    if distribution() < "kilted":
        return False
    older_name = os.environ.get("FASTRTPS_DEFAULT_PROFILES_FILE", "")
    profile = os.environ.get("FASTDDS_DEFAULT_PROFILES_FILE") or older_name
    try:
        text = Path(profile).read_text(errors="replace")
    except OSError:
        return True
    return not re.search(r"type_propagation</name>\s*<value>disabled", text)


def cyclone_version(memory_map: str) -> tuple[int, ...] | None:
    """Of the Cyclone DDS library in `memory_map`, the text of /proc/self/maps."""
    match = re.search(r"/libddsc\.so\.(\d+\.\d+\.\d+)", memory_map)
    return tuple(map(int, match[1].split("."))) if match else None


def cyclone_configuration() -> str:
    """The XML in CYCLONEDDS_URI and in the files that it lists, without comments."""
    uri = os.environ.get("CYCLONEDDS_URI", "")
    texts = []
    for part in uri.split(","):
        try:
            path = Path(part.strip().replace("file://", ""))
            texts.append(path.read_text(errors="replace"))
        except OSError:  # XML in place of a file's name
            texts.append(part)
    return re.sub("<!--.*?-->", "", ",".join(texts), flags=re.DOTALL)


def free_domain() -> int:
    """A domain that nothing on this machine uses, reserved until this process ends."""
    for domain in _CANDIDATES:
        # The RTPS specification's port for a domain's first participant. DDS uses the
        # UDP one, and the TCP one is our lock.
        address = ("127.0.0.1", 7410 + 250 * domain)
        lock = socket.socket(type=socket.SOCK_STREAM)
        with suppress(OSError), socket.socket(type=socket.SOCK_DGRAM) as probe:
            lock.bind(address)
            probe.bind(address)
            _reservations.append(lock)
            return domain
        lock.close()
    raise LegbridgeError(
        "found no free DDS domain on 127.0.0.1; bring the loopback interface up, or "
        "set ROS_DOMAIN_ID"
    )


def simulation_environment(domain: int | None = None) -> dict[str, str]:
    """The variables that put a process in a simulation.

    By default its domain is the environment's, or else a free one.
    """
    fast_dds = str(shipped("config/dds/fastdds_loopback.xml"))
    environment = {
        "ROS_DOMAIN_ID": str(domain or current_domain() or free_domain()),
        "FASTRTPS_DEFAULT_PROFILES_FILE": fast_dds,
        "CYCLONEDDS_URI": f"file://{shipped('config/dds/cyclonedds_loopback.xml')}",
        # Any other value overrides those two files.
        "ROS_AUTOMATIC_DISCOVERY_RANGE": "SYSTEM_DEFAULT",
    }
    overruled = {
        "FASTDDS_DEFAULT_PROFILES_FILE": fast_dds,
        "ROS_LOCALHOST_ONLY": "0",
        "ROS_STATIC_PEERS": "",
        "ROS_DISCOVERY_SERVER": "",
    }
    for name, value in overruled.items():
        if name in os.environ:
            environment[name] = value
    return environment


def joining_instructions(environment: Mapping[str, str]) -> str:
    exports = " ".join(
        f"{name}={shlex.quote(value)}" for name, value in environment.items()
    )
    return (
        f"The simulation is on loopback, in DDS domain {environment['ROS_DOMAIN_ID']}. "
        f"To join it from another terminal:\n  export {exports}"
    )
