"""A network of the tests' own, and priority for the nodes on it."""

import ctypes
import fcntl
import os
import socket
import struct
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch

from legbridge.ros.network import free_domain, simulation_environment

_CLONE_NEWNET, _SIOCSIFFLAGS, _IFF_UP = 0x40000000, 0x8914, 1


@contextmanager
def private_network(folder):
    """Keep all that this thread starts on loopback, in a namespace if permitted."""
    libc = ctypes.CDLL(None)
    with open("/proc/thread-self/ns/net") as before, ExitStack() as stack:
        if libc.unshare(_CLONE_NEWNET) == 0:
            stack.callback(libc.setns, before.fileno(), _CLONE_NEWNET)
            with socket.socket() as any_socket:
                fcntl.ioctl(
                    any_socket, _SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", _IFF_UP)
                )
        stack.enter_context(
            patch.dict(
                os.environ,
                simulation_environment(free_domain()),
                ROS_LOG_DIR=str(folder),
            )
        )
        yield


def favour(pid):
    """Give a node of ours priority over other work, where that is permitted."""
    with suppress(OSError):
        # Linux shares the processor between sessions.
        if os.getsid(pid) == pid:
            Path(f"/proc/{pid}/autogroup").write_text("-10")
        # A bridge's helpers leave real time, so tests under chrt would starve them.
        if os.sched_getscheduler(pid) == os.SCHED_OTHER != os.sched_getscheduler(0):
            for thread in os.listdir(f"/proc/{pid}/task"):
                os.sched_setscheduler(int(thread), os.SCHED_RR, os.sched_getparam(0))
