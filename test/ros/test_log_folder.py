import os
import subprocess
import sys

import pytest

from legbridge.ros.log import logging_arguments

START = """
from legbridge.ros.node import ros_context
with ros_context(["--ros-args", "-r", "__ns:=/go2"]) as context:
    print(context.ok())
"""


@pytest.mark.parametrize("folder", ["/sys", "/sys/log"])  # read-only even for root
def test_ros_starts_with_a_warning_when_its_log_folder_is_read_only(folder):
    environment = {**os.environ, "ROS_LOG_DIR": folder}
    command = [sys.executable, "-c", START]  # it makes no node, so it opens no socket
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.stdout == "True\n"
    assert f"log folder {folder} cannot be written" in result.stderr


def test_a_log_folder_that_can_be_made_is_used(tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("ROS_LOG_DIR", str(tmp_path / "new" / "log"))
    assert logging_arguments() == []
    assert capsys.readouterr().err == ""
