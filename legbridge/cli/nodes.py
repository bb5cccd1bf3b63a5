"""The options that `legbridge sim`, `robot` and `doctor` share."""

from __future__ import annotations

import argparse
from typing import Any, Sequence

from legbridge.control.loading import LoadedModels, load_models
from legbridge.control.parameters import BridgeParameters
from legbridge.control.watchdog import WatchdogParameters
from legbridge.drivers.registry import create_bridge
from legbridge.files import shipped
from legbridge.parameter_files import load_parameters
from legbridge.parameters import assignments, updated
from legbridge.policy.bundle import is_controller
from legbridge.policy.controller import controller_source
from legbridge.policy.user_code import read_source
from legbridge.ros.launching.plan import HELP, Options, bridge_values
from legbridge.ros.network import current_domain

_METAVARS = {
    "namespace": "NAME",
    "driver": "NAME",
    "robot": "NAME|FILE",
    "harness": "M",
}


def add_options(parser: argparse.ArgumentParser, names: Sequence[str]) -> None:
    for name in names:
        flag = f"--{name.replace('_', '-')}"
        if getattr(Options, name) is False:
            parser.add_argument(flag, action="store_true", help=HELP[name])
        else:
            parser.add_argument(
                flag,
                default="",
                metavar=_METAVARS.get(name, "FILE"),
                help=HELP[name],
            )


def checked_options(
    arguments: argparse.Namespace, names: Sequence[str]
) -> tuple[Options, BridgeParameters, LoadedModels]:
    """Read all that the nodes will, so that a mistake gives only one message."""
    current_domain()
    options = Options(**{name: getattr(arguments, name) for name in names})
    files = (shipped("config/bridge.yaml"), options.params)
    given = {name: value for name, value in bridge_values(options).items() if value}
    bridge = load_parameters(
        BridgeParameters, "bridge", files, given, options.namespace
    )
    load_parameters(WatchdogParameters, "watchdog", files, namespace=options.namespace)
    safe = _without_users_code(bridge)
    models = load_models(safe)
    create_bridge(safe, models, session=0)
    return options, bridge, models


def _without_users_code(bridge: BridgeParameters) -> BridgeParameters:
    """That code may open a camera or a port, so only the bridge runs it."""
    controllers = list(filter(is_controller, bridge.policy_files))
    terms = assignments("inputs.terms", bridge.inputs.terms).values()
    for source in (*controllers, *terms):
        read_source(controller_source(source))
    changes: dict[str, Any] = {"inputs.terms": []}
    if controllers:
        bundles = [file for file in bridge.policy_files if file not in controllers]
        changes.update(policy="", policies=bundles, active_policy="")
    return updated(bridge, changes)
