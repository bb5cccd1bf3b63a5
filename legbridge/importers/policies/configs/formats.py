"""Tell the formats of configuration apart by content, whatever their files' names."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Mapping

from legbridge.errors import InputError, blame
from legbridge.importers.policies.configs import (
    agent,
    deploy,
    descriptors,
    environment,
    genesis,
    gym_deploy,
    native,
    playground,
    rl_sar,
    ros2_control,
    walk_these_ways,
)
from legbridge.importers.policies.configs.format import Beside, Format
from legbridge.importers.policies.draft import Draft
from legbridge.importers.policies.joints import read_order
from legbridge.importers.policies.pickles import read_pickle
from legbridge.importers.policies.robots import Mention
from legbridge.importers.policies.untrusted import read_yaml
from legbridge.robot import Robot
from legbridge.validation import numbers

PICKLE_SUFFIXES = (".pkl", ".pickle")
_FORMATS = (
    deploy.FORMAT,
    environment.FORMAT,
    descriptors.FORMAT,
    agent.RSL_RL,
    agent.SKRL,
    agent.RL_GAMES,
    ros2_control.POLICY,
    ros2_control.CONTROLLERS,
    rl_sar.POLICY,
    rl_sar.BASE,
    gym_deploy.FORMAT,
    playground.FORMAT,
    native.FORMAT,
)
_PICKLED_FORMATS = (genesis.FORMAT, walk_these_ways.FORMAT)
_MALFORMED = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


class UnknownKindError(InputError):
    """A sound file that is in none of the known formats."""


@dataclass(frozen=True)
class Config:
    path: Path
    format: Format
    data: Any

    @classmethod
    def load(cls, path: Path) -> Config:
        is_pickle = path.suffix.lower() in PICKLE_SUFFIXES
        with blame(path):
            data = read_pickle(path) if is_pickle else read_yaml(path)
            written = _FORMATS if isinstance(data, Mapping) else ()
            for known in _PICKLED_FORMATS if is_pickle else written:
                if known.recognises(data):
                    return cls(path, known, data)
            raise UnknownKindError(
                f"a {'pickle' if is_pickle else 'YAML file'} of an unknown kind. State "
                "what it says in legbridge's own format, of which `legbridge inspect` "
                "prints an example"
            )

    @property
    def has_observation(self) -> bool:
        return bool(self.format.has_observation(self.data))

    @property
    def weights_name(self) -> str | None:
        """The end of the path of the weights that it is for, if it says."""
        name = self.format.weights_name(self.data)
        return str(name) if name else None

    @property
    def mention(self) -> Mention | None:
        text = self.format.robot_name(self.data)
        if not text:
            return None
        return Mention(self.path, str(text), self.format.is_name, self.format.is_task)

    def draft(self, beside: Beside, robot: Robot) -> Draft:
        with blame(self.path):
            try:
                draft = self.format.read(self.data, beside, robot)
            except InputError:
                raise
            except _MALFORMED as error:
                raise InputError(
                    f"not laid out as its trainer writes it ({error!r:.100}); copy it "
                    "again"
                ) from None
            if self.format is not native.FORMAT:
                _read_pose_in_range(draft, robot)
        warnings = [f"{self.path.name}: {warning}" for warning in draft.warnings]
        return replace(draft, origin=f"{self.path} ({draft.origin})", warnings=warnings)


def _read_pose_in_range(draft: Draft, robot: Robot) -> None:
    """Some deployment scripts keep their lists in motor order, and do not say so."""
    values = draft.values
    lists = {
        key: value
        for key in ("default_pose", "kp", "kd")
        if isinstance(value := values.get(key), (list, tuple)) and len(value) == 12
    }
    if "default_pose" not in lists or "joints" not in values:
        return
    pose = numbers("default_pose", lists["default_pose"], 12)

    def is_in_range(motors: list[int]) -> bool:
        return bool(
            ((robot.q_min[motors] <= pose) & (pose <= robot.q_max[motors])).all()
        )

    own = robot.joint_indices(read_order("joints", values["joints"], robot))
    if is_in_range(list(range(12))) and not is_in_range(own):
        values.update(
            {key: dict(zip(robot.joint_names, one)) for key, one in lists.items()}
        )
        draft.warnings.append(
            "its default pose is within the joints' ranges only in motor order, so "
            "the pose and the gains are read in that order, and not in the policy's"
        )
