"""Check several policies alike, on several seeds, whatever order they are given in."""

from __future__ import annotations

import dataclasses
from concurrent.futures import Executor
from typing import Sequence

import numpy as np

from legbridge.analysis.check.assessment import Assessment, check
from legbridge.analysis.check.episode import Runner, Subject
from legbridge.analysis.check.parameters import CheckParameters
from legbridge.analysis.identification.gap import Gap
from legbridge.errors import InputError
from legbridge.parameters import updated


def fair_runners(subject: Subject, sources: Sequence[str]) -> list[Runner]:
    """One for each policy. All have one robot, and the commands that all allow.

    Unless `subject` names a robot, it is the heaviest of the policies' own.
    """
    alone = [Runner(dataclasses.replace(subject, policy=one)) for one in sources]
    if len({runner.policy.purpose for runner in alone}) > 1:
        raise InputError(
            "--against: a policy that walks cannot be compared with one that gets up; "
            "check each by itself"
        )
    # A controller has no robot of its own, unless there is no bundle to take one from.
    bundles = [runner for runner in alone if runner.policy.contract] or alone
    robot = max(bundles, key=lambda one: (one.robot.mass, one.policy.sha256)).robot
    ranges = np.array([runner.policy.command_ranges for runner in alone], float)
    common = zip(ranges[..., 0].max(0).tolist(), ranges[..., 1].min(0).tolist())
    subject = dataclasses.replace(subject, robot=robot, command_ranges=tuple(common))
    runners = [Runner(dataclasses.replace(subject, policy=one)) for one in sources]
    for runner in runners:
        runner.require_runnable()
    return runners


def check_seeds(
    runner: Runner,
    parameters: CheckParameters,
    count: int,
    pool: Executor,
    gap: Gap | None,
) -> list[Assessment]:
    """A whole check on each of `count` seeds, from that of `parameters` on."""
    seeded = [updated(parameters, {"seed": parameters.seed + i}) for i in range(count)]
    return [check(runner, one, pool, gap) for one in seeded]
