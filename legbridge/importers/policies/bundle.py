"""From a trainer's files to the bytes of a bundle."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Sequence

from legbridge.errors import InputError, blame
from legbridge.files import version
from legbridge.importers.policies import search
from legbridge.importers.policies.assemble import assemble, merge
from legbridge.importers.policies.cautions import cautions
from legbridge.importers.policies.configs import native
from legbridge.importers.policies.configs.discovery import (
    Found,
    find_configs,
    keep_those_for,
)
from legbridge.importers.policies.configs.formats import Config
from legbridge.importers.policies.configs.presets import PRESETS
from legbridge.importers.policies.draft import NETWORK_KEYS, Draft, Overrides
from legbridge.importers.policies.inputs import Port, SizeMismatchError
from legbridge.importers.policies.readings import (
    Stack,
    differences,
    evidence,
    origin,
    stacks,
)
from legbridge.importers.policies.rivals import (
    Rival,
    differing_export,
    rival_checkpoint,
)
from legbridge.importers.policies.robots import Mention, RobotChoice, choose_robot
from legbridge.importers.policies.source import Weights
from legbridge.importers.policies.weights.actor import (
    ActorRequest,
    ImportedActor,
    observations,
)
from legbridge.importers.policies.weights.inspection import (
    forgetful_layer,
    require_robot_kernels,
)
from legbridge.policy.bundle import FORMAT_VERSION, Policy
from legbridge.policy.contract import Contract
from legbridge.policy.network import OBSERVATION
from legbridge.policy.onnx_model import describe_model
from legbridge.policy.provenance import STATED, stated_fields
from legbridge.robot import Robot

_SAMPLES = 3


@dataclass
class Imported:
    weights: Weights
    actor: ImportedActor
    drafts: Stack
    overrides: Overrides
    contract: Contract
    robot_reason: str
    """Why the contract is for its robot."""
    warnings: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    """Each file that was found but not used, and why."""
    rival: Rival | None = None
    other_files: list[Path] = field(default_factory=list)
    """The trainer's files that were read, besides the weights."""

    def bundle(self) -> bytes:
        network = self.actor.network()
        samples = []
        for observation in observations(self.actor.ports, _SAMPLES):
            samples.append({**deepcopy(network.state), OBSERVATION: observation})
            network.step(observation)
        graph = deepcopy(self.actor.graph)
        description = self.contract.to_dict()
        return describe_model(graph, "policy", FORMAT_VERSION, description, samples)

    @property
    def defect(self) -> str:
        """What makes the network unfit, however it does in the trial."""
        layer = forgetful_layer(self.actor.graph)
        return (layer or "") and (
            f"its {layer} loses its memory at every step, since the export does not "
            "pass the state on; export it with the state as inputs and outputs, or "
            "import its checkpoint"
        )

    def contract_with(self, overrides: Overrides) -> Contract:
        """What the same files would give under other flags."""
        return assemble(self.drafts, overrides, self.contract.robot, self.actor.ports)


def import_policy(
    source: Path,
    configs: Sequence[Path] = (),
    preset: str | None = None,
    overrides: Overrides | None = None,
) -> Imported:
    overrides = overrides or Overrides()
    given = [Config.load(path) for path in configs]
    paths = search.candidates(source)
    found = find_configs(source, paths, given)
    names = [config.weights_name or "" for config in (*found.configs, *given)]
    weights = search.choose_weights(source, paths, names)
    search.add_companions(weights, overrides.encoder, overrides.normaliser)
    own = None
    if weights.is_bundle:
        with blame(weights.path):
            own = Policy(weights.content).contract
        found = Found()  # a bundle holds all that it needs
    warnings = keep_those_for(found, weights.path)

    choice = _robot(weights, own, found, given, overrides)
    readings = stacks(weights, found, given, preset, choice.robot)
    if own:
        readings = [_over_bundle(weights, own, stack) for stack in readings]
    fitter = _Fitter(weights, overrides, choice.robot, found)
    stack, contract = fitter.fit(readings)[0]
    request = _request(stack, contract, overrides)
    actor = weights.convert(request)
    rival = rival_checkpoint(weights, actor, request, found.ignored)
    other_files = [config.path for config in found.configs]
    if rival:
        other_files += [*weights.files, *rival.weights.files]
        takes_rival = rival.is_only_normalised and source.is_dir()
        warnings.append(rival.warning(weights, takes_rival))
        if takes_rival:
            weights = rival.weights
            actor = rival.actor
            rival = None
    warnings += filter(None, [differing_export(weights)])
    with blame(weights.path):
        require_robot_kernels(actor.graph)

    stack, contract = fitter.choose(actor.ports)
    if not overrides.flat_ground and not own:
        _require_grid(contract, stack)
    provenance = {**contract.provenance, **({} if own else _provenance(weights))}
    provenance[STATED] = evidence(stack, overrides)
    contract = replace(contract, provenance=provenance)
    warnings = [
        *(f"passed over {error}" for error in found.errors),
        *choice.warnings,
        *warnings,
        *(f"{weights.path.name}: {note}" for note in actor.notes),
        *_draft_warnings(stack),
        *cautions(contract, stack, overrides),
    ]
    return Imported(
        weights,
        actor,
        stack,
        overrides,
        contract,
        choice.reason,
        warnings,
        found.ignored,
        rival,
        other_files,
    )


class _Fitter:
    """Narrows the readings down to the one that is complete and fits the network."""

    def __init__(
        self, weights: Weights, overrides: Overrides, robot: Robot, found: Found
    ) -> None:
        self._weights = weights
        self._overrides = overrides
        self._robot = robot
        self._found = found
        self._complete: list[Stack] = []

    def fit(
        self, readings: Sequence[Stack], ports: Sequence[Port] = ()
    ) -> list[tuple[Stack, Contract]]:
        """Those that give a contract. There is at least one."""
        fitting = []
        failures = []
        for stack in readings:
            try:
                with blame(origin(stack) or self._weights.path):
                    contract = assemble(stack, self._overrides, self._robot, ports)
                fitting.append((stack, contract))
            except InputError as error:
                failures.append((stack, error))
        if not fitting:
            raise self._explained(*failures[0])
        for stack, failure in failures:
            if not any(draft.is_preset for draft in stack):
                self._found.errors.append(failure)
        self._complete = [stack for stack, _ in fitting]
        return fitting

    def choose(self, ports: Sequence[Port]) -> tuple[Stack, Contract]:
        (stack, contract), *others = self.fit(self._complete, ports)
        provenance = dict(contract.provenance)
        for other_stack, other in others:
            keys = differences(contract, other)
            if keys:
                raise InputError(
                    f"{origin(stack)} and {origin(other_stack)} disagree on "
                    f"{', '.join(keys)}; choose one with --config"
                )
            # Of files that agree, only some say what was randomised in training.
            provenance = {**other.provenance, **provenance}
        return stack, replace(contract, provenance=provenance)

    def _explained(self, stack: Stack, error: InputError) -> InputError:
        message = str(error)
        if isinstance(error, SizeMismatchError) and origin(stack):
            message = f"{self._weights.path}, read with {message}"
        if not origin(stack):
            message += (
                ". No known configuration came with it: give --preset "
                f"{'|'.join(PRESETS)}, or --config FILE"
            )
            message += "".join(f". Ignored {why}" for why in self._found.ignored[:5])
        return InputError(message)


def _robot(
    weights: Weights,
    own: Contract | None,
    found: Found,
    given: Sequence[Config],
    overrides: Overrides,
) -> RobotChoice:
    configs = [*found.configs, *given]
    is_settled = any(config.has_observation for config in given)
    stated = None
    for config in given if is_settled else configs:
        with blame(config.path):
            is_ours = config.format is native.FORMAT
            robot = native.stated_robot(config.data) if is_ours else None
        if robot:
            stated = RobotChoice(robot, f"named in {config.path}", source=config.path)
    if own and not stated:
        stated = RobotChoice(own.robot, "as in the bundle", source=weights.path)
    if overrides.robot:
        if stated:
            overrides.robot.require_same_legs(stated.robot, str(stated.source))
        stated = RobotChoice(overrides.robot, "given with --robot")
    mentions = [config.mention for config in configs]
    if weights.leapp:  # Isaac Lab names the node after its task
        task = " ".join(weights.leapp.manifest.nodes)
        mentions.append(Mention(weights.path, task, is_task=True))
    return choose_robot(stated, list(filter(None, mentions)), weights.path)


def _over_bundle(weights: Weights, own: Contract, stack: Stack) -> Stack:
    """A whole new contract keeps only the bundle's provenance."""
    values = own.to_dict()
    if any("observation" in draft.values for draft in stack):
        values = {"provenance": values["provenance"]}
    return [Draft(str(weights.path), values, evidence=stated_fields(own)), *stack]


def _request(stack: Stack, contract: Contract, overrides: Overrides) -> ActorRequest:
    values = merge(stack, overrides)
    frame = sum(term.size for term in contract.observation)
    commands = sum(term.size for term in contract.terms("command"))
    return ActorRequest(
        settings={key: values[key] for key in NETWORK_KEYS if key in values},
        frames=sorted({frame, frame - commands} - {0}),
        sizes=[*contract.inputs.values(), *filter(None, [commands])],
        fed_inputs=list(contract.inputs),
    )


def _require_grid(contract: Contract, stack: Stack) -> None:
    if contract.terms("height_scan") and contract.scan_points is None:
        raise InputError(
            f"{origin(stack)}: the policy takes a height scan, but its grid is not "
            "stated. Give --scan-grid isaaclab|legged-gym or a grid in a --config; or "
            "give --flat-ground, which leaves the policy blind to steps"
        )


def _draft_warnings(stack: Stack) -> list[str]:
    """A draft whose observation was replaced has nothing more to warn of."""
    replaced = [draft for draft in stack if "observation" in draft.values][:-1]
    return [text for draft in stack if draft not in replaced for text in draft.warnings]


def _provenance(weights: Weights) -> dict[str, Any]:
    provenance = {
        "imported_from": weights.path.name,
        "imported_format": weights.kind,
        "imported_sha256": weights.sha256,
        "imported_by": f"legbridge {version()}",
    }
    if weights.encoder:
        provenance["imported_encoder"] = weights.encoder.path.name
        provenance["imported_encoder_sha256"] = weights.encoder.sha256
    return provenance
