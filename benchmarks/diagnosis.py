"""Plant each kind of mistake in bundles that walk, and count what the importer names.

    python -m benchmarks.diagnosis BUNDLE... [--seed N] [--sample N]

A mistake spoils the walk if the robot then falls or fails the trial, or if its error or
power grows by half and by a clear amount. A named fix is right if it restores the
contract. For gains, pose and scales it is also right if it changes only those, and the
walk is no longer spoiled. Any other named fix is wrong. A planted contract counts as
guessed throughout. Each bundle is also tried with its own contract, once as guessed and
once as stated by its trainer. There every named fix is wrong.
"""

from __future__ import annotations

import argparse
import json
import random
import tempfile
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from legbridge import Estimator, Policy
from legbridge.errors import InputError
from legbridge.importers.policies import habits, remedies
from legbridge.importers.policies.bundle import import_policy
from legbridge.importers.policies.diagnosis import diagnose, essence
from legbridge.importers.policies.draft import Overrides
from legbridge.importers.policies.joints import ORDERS
from legbridge.importers.policies.readings import differences
from legbridge.importers.policies.trial import QuickTrials, try_walking
from legbridge.policy.provenance import ESSENTIALS, STATED

CLEAR_ERROR = 0.1  # of the usual command, or 0.05 m/s on a Go2
CLEAR_POWER = 30.0  # W on a Go2
PER_JOINT = ("default_pose", "kp", "kd", "action_scale", "action_offset")


def mistakes(contract, rng):
    """For each kind: what the importer calls it, and the flags that can plant it."""
    named = {
        key: dict(zip(contract.joints, getattr(contract, key)))
        for key in PER_JOINT
        if getattr(contract, key)
    }
    names = [term.name for term in contract.observation]
    usual = [[name for name in order if name in names] for order in habits.TERM_ORDERS]
    orders = [order for order in usual if "command" in order]
    orders = [order + [name for name in names if name not in order] for order in orders]
    swaps = {"angular_velocity": "gravity", "gravity": "angular_velocity"}
    orders.append([swaps.get(name, name) for name in names])
    shift = np.subtract(
        contract.action_offset or contract.default_pose, contract.default_pose
    )
    poses = [
        {"default_pose": pose, "action_offset": (pose + shift).tolist()}
        for pose in habits.poses(contract)
        if np.abs(np.subtract(pose, contract.default_pose)).max() >= 0.19
    ]
    histories = [
        {"history": {key: choice}}
        for key in ("order", "layout")
        for choice in contract.history.CHOICES[key]
        if contract.history.length > 1
    ]

    def times(*keys):
        return [
            {key: np.multiply(factor, getattr(contract, key)).tolist() for key in keys}
            for factor in (0.5, 2)
        ]

    def of(values):
        return [Overrides(values=one) for one in values]

    return {
        "joint order": (
            remedies.JOINT_ORDER,
            [
                Overrides({**named, "joints": one}, observed_joints=one)
                for one in ORDERS
            ],
        ),
        "observed order": (
            remedies.JOINT_ORDER,
            [Overrides(observed_joints=order) for order in ORDERS],
        ),
        "hip sign": (remedies.HIP_SIGN, [Overrides(flip_hips="axis")]),
        "mirrored hips": (remedies.POSE, [Overrides(flip_hips="pose")]),
        "term order": (
            remedies.TERM_ORDER,
            [Overrides(observation=order) for order in orders],
        ),
        "shuffled terms": (
            remedies.TERM_ORDER,
            [Overrides(observation=rng.sample(names, len(names)))],
        ),
        "history": (remedies.HISTORY, of(histories)),
        "scales": (
            remedies.SCALES,
            [Overrides(scales=habits.scales_under(x, contract)) for x in habits.SCALES],
        ),
        "action scale": (remedies.ACTION_SCALE, of(times("action_scale"))),
        "gains": (remedies.GAINS, of(times("kp", "kd"))),
        "pose": (remedies.POSE, of(poses)),
        "rate": (remedies.RATE, of(times("period"))),
    }


def plant(imported, choices, rng):
    """One of the different contracts that `choices` give, or None."""
    contracts = []
    for overrides in choices:
        try:
            contracts.append(imported.contract_with(overrides))
        except InputError:
            continue
    contracts = [one for one in contracts if differences(one, imported.contract)]
    return rng.choice(contracts) if contracts else None


def is_spoiled(trial, sound, robot):
    power = CLEAR_POWER * robot.scale.force * robot.scale.speed
    return (
        not trial.walks
        or trial.error > max(1.5 * sound.error, sound.error + CLEAR_ERROR)
        or trial.power > max(1.5 * sound.power, sound.power + power)
    )


def run_case(right, wrong, mistake, folder):
    """What the importer makes of a bundle with the contract `wrong`."""
    policy = Policy(right.bundle())
    rig = QuickTrials(policy)
    sound = rig.walk(policy)
    robot = policy.robot
    if mistake and not is_spoiled(rig.walk(policy.with_contract(wrong)), sound, robot):
        return {"outcome": "harmless"}

    start = time.process_time()
    path = Path(folder) / "planted.onnx"
    path.write_bytes(replace(right, contract=wrong).bundle())
    imported = import_policy(path)
    planted = Policy(imported.bundle())
    estimator = Estimator.load(robot=robot)
    trial = try_walking(planted, estimator)
    if trial.is_smooth:
        return {"outcome": "unnoticed" if mistake else "left alone"}
    diagnosis = diagnose(imported, planted, estimator, trial)
    result = {
        "outcome": "unsure" if mistake else "left alone",
        "seconds": round(time.process_time() - start, 1),
        "verdict": str(trial),
        "diagnosis": str(diagnosis),
    }
    fix = diagnosis.fix
    if fix:
        result["outcome"] = "wrong"
        is_alike = fix.remedy.mistakes == (mistake,)
        if not differences(essence(fix.contract), essence(right.contract)):
            result["outcome"] = "restored"
        elif is_alike and mistake in remedies.MATTERS_OF_DEGREE:
            mended = rig.walk(policy.with_contract(fix.contract))
            result["outcome"] = (
                "wrong" if is_spoiled(mended, sound, robot) else "mended"
            )
    return result


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("bundles", nargs="+", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--sample", type=int, help="run only so many of the cases")
    arguments = parser.parse_args()
    cases = []
    for path in arguments.bundles:
        rng = random.Random(f"{arguments.seed} {path.stem}")
        right = import_policy(path)
        for stated in ([], list(ESSENTIALS)):
            own = replace(right.contract, provenance={STATED: stated})
            cases.append((path.stem, "none", right, own, None))
        policy = Policy(right.bundle())
        if not QuickTrials(policy).walk(policy).walks:
            continue  # no mistake could spoil it
        for kind, (mistake, choices) in mistakes(right.contract, rng).items():
            wrong = plant(right, choices, rng)
            if wrong:
                wrong = replace(wrong, provenance={})
                cases.append((path.stem, kind, right, wrong, mistake))
    random.Random(arguments.seed).shuffle(cases)

    outcomes = Counter()
    controls = Counter()
    slowest = 0.0
    with tempfile.TemporaryDirectory() as folder:
        for name, kind, *case in cases[: arguments.sample]:
            result = run_case(*case, folder)
            (controls if kind == "none" else outcomes)[result["outcome"]] += 1
            slowest = max(slowest, result.get("seconds", 0))
            print(json.dumps({"bundle": name, "mistake": kind, **result}), flush=True)
    spoiled = max(sum(outcomes.values()) - outcomes["harmless"], 1)
    summary = {
        "spoiled": spoiled,
        "right": round((outcomes["restored"] + outcomes["mended"]) / spoiled, 3),
        "wrong": round(outcomes["wrong"] / spoiled, 3),
        "slowest_cpu_seconds": slowest,
        "outcomes": outcomes,
        "without_a_mistake": controls,
    }
    print(json.dumps(summary))


if __name__ == "__main__":
    main()
