"""The errors that legbridge raises on purpose."""

from __future__ import annotations

import difflib
from contextlib import contextmanager
from typing import Iterable, Iterator

_EXTRAS = {
    "ros": (
        "rclpy",
        "nav_msgs",
        "sensor_msgs",
        "geometry_msgs",
        "diagnostic_msgs",
        "std_srvs",
        "std_msgs",
    ),
    "sim": (
        "mujoco",
        "scipy",
        "onnx",
        "safetensors",
        "google",
        "rosbags",
        "matplotlib",
        "jinja2",
        "tqdm",
    ),
    "view": ("viser",),
    "train": (
        "torch",
        "rsl_rl",
        "tensordict",
        "tensorboard",
        "onnxscript",
        "gymnasium",
        "tensorstore",
    ),
    "gpu": ("warp", "mujoco_warp"),
}


class LegbridgeError(Exception):
    """A failure that is told to the user. Commands print it and exit with 2."""


class InputError(LegbridgeError, ValueError):
    """Input that cannot be used. The message names the field and the remedy."""


def explained(error: LegbridgeError | ModuleNotFoundError) -> str:
    """The message for the user. A missing module that no extra brings is raised."""
    if isinstance(error, LegbridgeError):
        return str(error)
    module = (error.name or "").partition(".")[0]
    extra = next((name for name, modules in _EXTRAS.items() if module in modules), None)
    if extra is None:
        raise error
    other = ", or source your ROS 2 installation's setup.bash" if extra == "ros" else ""
    return (
        f"this needs {module}, from the '{extra}' extra: in legbridge's folder, run "
        f"pip install '.[{extra}]'{other}"
    )


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> InputError:
    """An error that gives the nearest valid name and, if they are few, all of them."""
    names = sorted(valid)
    nearest = difflib.get_close_matches(str(name), names, n=1, cutoff=0.0)
    message = f"unknown {kind} {name!r}"
    if nearest:
        message += f"; the nearest valid name is {nearest[0]!r}"
    if 1 < len(names) <= 20:
        message += f" (valid: {', '.join(names)})"
    return InputError(message)


class MalformedMessage(InputError):
    """Bytes that are not the message they should be."""


@contextmanager
def blame(subject: object) -> Iterator[None]:
    """Put the name of a file or field before any `InputError`."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{subject}: {error}") from None
