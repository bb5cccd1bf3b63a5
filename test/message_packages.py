"""Write unitree_go and unitree_api as ROS packages into a folder. See .ci/rosidl."""

import sys
from pathlib import Path

from legbridge.drivers.wire.definitions import DEFINITIONS, msg_text

MANIFEST = """<?xml version="1.0"?>
<package format="3">
  <name>{package}</name>
  <version>0.0.0</version>
  <description>Generated from legbridge's definitions, for its tests.</description>
  <maintainer email="nobody@example.org">legbridge</maintainer>
  <license>Apache-2.0</license>
  <buildtool_depend>ament_cmake</buildtool_depend>
  <buildtool_depend>rosidl_default_generators</buildtool_depend>
  <member_of_group>rosidl_interface_packages</member_of_group>
</package>
"""
CMAKE = """cmake_minimum_required(VERSION 3.16)
project({package})
find_package(ament_cmake REQUIRED)
find_package(rosidl_default_generators REQUIRED)
rosidl_generate_interfaces({package} {files})
ament_package()
"""


def write_package(folder):
    package = folder.name
    (folder / "msg").mkdir(parents=True, exist_ok=True)
    files = {
        f"msg/{kind.partition('/')[2]}.msg": kind
        for kind in DEFINITIONS
        if kind.startswith(f"{package}/")
    }
    for name, kind in files.items():
        (folder / name).write_text(msg_text(kind))
    (folder / "package.xml").write_text(MANIFEST.format(package=package))
    (folder / "CMakeLists.txt").write_text(
        CMAKE.format(package=package, files=" ".join(files))
    )


if __name__ == "__main__":
    for name in ("unitree_go", "unitree_api"):
        write_package(Path(sys.argv[1]) / name)
