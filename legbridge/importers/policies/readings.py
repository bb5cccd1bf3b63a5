"""The ways in which the files, a preset and --config may be stacked into a contract."""

from __future__ import annotations

from dataclasses import replace
from typing import List, Sequence

from legbridge.errors import InputError
from legbridge.importers.policies.assemble import assemble
from legbridge.importers.policies.cautions import is_close
from legbridge.importers.policies.configs import environment, mjlab_metadata
from legbridge.importers.policies.configs.discovery import Found
from legbridge.importers.policies.configs.formats import Config
from legbridge.importers.policies.configs.presets import preset_drafts
from legbridge.importers.policies.draft import Draft, Overrides, stated
from legbridge.importers.policies.source import Weights, reading
from legbridge.policy.contract import Contract
from legbridge.policy.provenance import ESSENTIALS
from legbridge.robot import Robot

Stack = List[Draft]
"""Lowest priority first."""


def stacks(
    weights: Weights,
    found: Found,
    given: Sequence[Config],
    preset: str | None,
    robot: Robot,
) -> list[Stack]:
    """One for each source of an observation. Unused files are noted in `found`."""
    beside = {config.format: config.data for config in (*found.configs, *given)}
    top = [config.draft(beside, robot) for config in given]
    stating = [config.path.name for config in given if config.has_observation]
    winner = f"--preset {preset}" if preset else ", ".join(stating[-1:])
    supporting = []
    rivals = []
    for config in list(found.configs):
        try:
            if not config.has_observation:
                supporting.append(config.draft(beside, robot))
            elif winner:
                found.ignore(config, f"{winner} states the observation instead")
            else:
                rivals.append(config.draft(beside, robot))
        except InputError as error:
            found.errors.append(error)

    if weights.leapp:
        if preset:
            raise InputError(
                f"{weights.path} states its own contract; leave out --preset"
            )
        others = [*supporting, *rivals]
        with reading(weights.path):
            own = weights.leapp.draft(others, environment.scan_grid(beside), robot)
        origins = [f"{weights.path} (LEAPP)", *(other.origin for other in rivals)]
        return [[replace(own, origin=", ".join(origins)), *top]]

    has_metadata = mjlab_metadata.FORMAT.recognises(weights.metadata)
    if preset:
        if has_metadata:
            found.ignored.append(f"{weights.path}'s metadata: {winner} replaces it")
        return [[draft, *supporting, *top] for draft in preset_drafts(preset, robot)]
    inside = []
    if has_metadata:
        metadata = Config(weights.path, mjlab_metadata.FORMAT, weights.metadata)
        try:
            inside.append(metadata.draft({}, robot))
        except InputError as error:
            found.errors.append(error)
    if rivals:
        return [
            [*inside, *supporting, _noting_differences(rival, inside, robot), *top]
            for rival in rivals
        ]
    if found.errors and not (inside or top):
        raise found.errors[0]  # it may be the file that matters
    return [[*inside, *supporting, *top]]


def origin(stack: Sequence[Draft]) -> str:
    return " with ".join(draft.origin for draft in reversed(stack) if draft.values)


def evidence(stack: Sequence[Draft], overrides: Overrides) -> list[str]:
    """Those of `ESSENTIALS` whose final value is the trainer's own word."""
    last = {key: draft for draft in stack for key in stated(draft.values)}
    keys = last.keys() - overrides.changed_keys()
    return [key for key in ESSENTIALS if key in keys and key in last[key].evidence]


def differences(first: Contract, second: Contract) -> list[str]:
    """The fields that differ and change what the robot does."""
    one = first.to_dict()
    other = second.to_dict()
    return [
        key
        for key in one
        if key not in ("provenance", "command_ranges")
        and not is_close(one[key], other[key])
    ]


def _noting_differences(rival: Draft, inside: Sequence[Draft], robot: Robot) -> Draft:
    """A deploy.yaml is often left over from another run than the ONNX file's."""
    if not inside:
        return rival
    lent = {key: rival.values.get(key) for key in ("period", "observation")}
    lent["history"] = rival.values.get("history", {})
    try:
        claimed = assemble([*inside, rival], Overrides(), robot)
        recorded = assemble([*inside, Draft("", lent)], Overrides(), robot)
    except InputError:
        return rival
    keys = [key for key in differences(claimed, recorded) if key in inside[0].values]
    note = (
        f"{rival.origin} and the ONNX file's metadata disagree on {', '.join(keys)}; "
        "the former is used"
    )
    return replace(rival, warnings=[*rival.warnings, note]) if keys else rival
