"""``legbridge import``: make a bundle from another trainer's files, and try it."""

from __future__ import annotations

import argparse
import sys
from dataclasses import replace
from typing import TYPE_CHECKING

from legbridge.cli.import_flags import add_overrides, path, read_overrides
from legbridge.control.parameters import BridgeParameters
from legbridge.errors import InputError
from legbridge.estimation.estimator import Estimator
from legbridge.files import write_atomically
from legbridge.importers.policies.configs.presets import PRESETS
from legbridge.parameter_files import load_parameters
from legbridge.policy.bundle import Policy
from legbridge.policy.provenance import ESSENTIALS, stated_fields, with_trial

if TYPE_CHECKING:
    from legbridge.importers.policies.bundle import Imported
    from legbridge.importers.policies.trial import GetUpTrial, Trial

EXAMPLE = "legbridge import logs/rsl_rl/go2_flat/2026-01-31_12-00-00 -o policy.onnx"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "source",
        type=path,
        metavar="SOURCE",
        help="a run's folder, an ONNX or TorchScript export, or a checkpoint",
    )
    parser.add_argument(
        "-o",
        "--output",
        type=path,
        required=True,
        metavar="BUNDLE",
        help="the .onnx file to write",
    )
    parser.add_argument(
        "--preset",
        choices=PRESETS,
        help="the trainer's stock task, for weights that come with no configuration",
    )
    parser.add_argument(
        "--config",
        type=path,
        action="append",
        default=[],
        metavar="FILE",
        help="a trainer's configuration, or YAML as `legbridge inspect` prints it; "
        "may be repeated, and the last wins",
    )
    parser.add_argument(
        "--estimator",
        metavar="FILE",
        help="the estimator for the trial walk (default: the shipped one)",
    )
    parser.add_argument(
        "--params",
        type=path,
        action="append",
        default=[],
        metavar="FILE",
        help="the bridge's parameter file, whose inputs.terms supply the trial walk; "
        "may be repeated",
    )
    add_overrides(parser)


def run(arguments: argparse.Namespace) -> int:
    # The trial comes first, so that a missing extra is reported before any writing.
    from legbridge.importers.policies import trial
    from legbridge.importers.policies.bundle import import_policy

    overrides = read_overrides(arguments)
    imported = import_policy(
        arguments.source, arguments.config, arguments.preset, overrides
    )
    _protect_inputs(imported, arguments)
    estimator = Estimator.load(arguments.estimator, imported.contract.robot)
    content = imported.bundle()
    policy = Policy(content)
    terms = load_parameters(BridgeParameters, "bridge", arguments.params).inputs.terms
    # A user's term that cannot be loaded is refused here, before anything is written.
    if policy.purpose == "get-up":
        result: Trial | GetUpTrial = trial.try_getting_up(
            content, policy.robot, estimator
        )
    else:
        result = trial.try_walking(policy, estimator, terms)
    defect = imported.defect
    failure = "" if result.passes else str(result)
    if defect:
        failure = f"{result}, but {defect}"
    contract = with_trial(imported.contract, "import", failure)
    write_atomically(arguments.output, replace(imported, contract=contract).bundle())
    _describe(imported)
    _say("wrote", arguments.output)
    for warning in imported.warnings:
        _warn(warning)

    _say("trial", f"in simulation it {failure or result}")
    if failure:
        _warn(
            "this bundle failed its trial: keep it off a robot. It is marked, and a "
            "robot's bridge refuses it"
        )
    has_own_terms = any(terms) and policy.contract.external_inputs
    if isinstance(result, trial.Trial) and not (defect or has_own_terms):
        _diagnose(imported, policy, estimator, result)
    elif failure and not defect:
        _warn(
            "the usual mistakes are not tried with terms of your own, or for getting "
            "up; compare `legbridge inspect` with the training code"
        )
    if failure:
        return 1
    print("Run `legbridge check` on the bundle before it moves a robot.")
    return 0


def _protect_inputs(imported: Imported, arguments: argparse.Namespace) -> None:
    """Only a bundle may be replaced by its own new version."""
    weights = [] if imported.weights.is_bundle else imported.weights.files
    inputs = [*weights, *arguments.config, *arguments.params, *imported.other_files]
    if arguments.output.resolve() in [file.resolve() for file in inputs]:
        raise InputError(
            f"{arguments.output}: the bundle would replace a file that it is made "
            "from; give another -o"
        )


def _say(topic: str, text: object) -> None:
    print(f"{topic:<10}{text}", flush=True)


def _warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr, flush=True)


def _describe(imported: Imported) -> None:
    weights = imported.weights
    contract = imported.contract
    _say("weights", f"{weights.path} ({weights.kind})")
    if weights.encoder:
        _say("encoder", f"{weights.encoder.path} ({weights.encoder.kind})")
    if weights.normaliser:
        _say("scaled by", weights.normaliser)
    _say("robot", f"{contract.robot.name} ({imported.robot_reason})")
    origins = ", ".join(draft.origin for draft in imported.drafts)
    _say("contract", origins or "the flags")
    for name, size in contract.inputs.items():
        terms = [term for term in contract.observation if term.input == name]
        steps = max(len(contract.ages_of(term)) for term in terms)
        text = f"{size} at {1 / contract.period:.4g} Hz: "
        text += ", ".join(term.name for term in terms)
        text += f", over {steps} steps" if steps > 1 else ""
        _say("inputs", f"{name}, {text}" if name else text)
    for reason in imported.ignored:
        _say("ignored", reason)


def _diagnose(
    imported: Imported, policy: Policy, estimator: Estimator, result: Trial
) -> None:
    from legbridge.importers.policies.diagnosis import diagnose
    from legbridge.importers.policies.trial import try_walking

    if result.is_smooth:
        return
    rough = "its gait is rough. " if result.walks else ""
    _say("trial", f"{rough}Looking for a cause...")
    rival = imported.rival
    if rival and not result.walks:
        checkpoint = Policy(replace(imported, actor=rival.actor).bundle())
        trial = try_walking(checkpoint, estimator)
        if trial.walks:
            _warn(
                f"the mistake seems to be in the export. Import {rival.weights.path} "
                f"instead: then it {trial}"
            )
            return
    diagnosis = diagnose(imported, policy, estimator, result)
    if diagnosis.fix or diagnosis.helpful or not result.walks:
        _warn(str(diagnosis))
    elif len(stated_fields(imported.contract)) == len(ESSENTIALS):
        _say(
            "trial",
            "the contract is as its trainer's files state, so that is the policy's own",
        )
    else:
        _say("trial", "no usual mistake explains that, so it may be the policy's own")
