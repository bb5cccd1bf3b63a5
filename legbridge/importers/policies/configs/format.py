"""What the importer needs from the reader of one format of configuration."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, Mapping

from legbridge.importers.policies.draft import Draft
from legbridge.robot import Robot

Beside = Mapping["Format", Any]
"""The data of the files that came with a configuration."""


def always(data: Any) -> bool:
    return True


def _nothing(data: Any) -> None:
    return None


@dataclass(frozen=True, eq=False)
class Format:
    """Each function takes the file's data. Only `read` may raise an error."""

    recognises: Callable[[Any], Any]
    read: Callable[[Any, Beside, Robot], Draft]
    has_observation: Callable[[Any], Any] = _nothing
    """Files that state an observation are alternatives. Others add to them."""
    robot_name: Callable[[Any], Any] = _nothing
    is_name: bool = False
    """Whether `robot_name` gives a name for certain, and not just a path."""
    is_task: bool = False
    """Whether it gives only the name of a task."""
    weights_name: Callable[[Any], Any] = _nothing
    companion: str = ""
    """The file beside it, or one folder up, that completes it."""
