"""``legbridge inspect``: print a bundle's contract as YAML that can be imported."""

from __future__ import annotations

import argparse

from legbridge.importers.policies.contract_yaml import contract_yaml
from legbridge.policy.bundle import Policy
from legbridge.policy.provenance import standing

EXAMPLE = "legbridge inspect policy.onnx > contract.yaml"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "bundle",
        nargs="?",
        metavar="BUNDLE",
        help="a file, or the name of a shipped policy (default: trot)",
    )
    parser.add_argument(
        "--provenance",
        action="store_true",
        help="also print where the weights came from, and how they were trained",
    )


def run(arguments: argparse.Namespace) -> int:
    policy = Policy.load(arguments.bundle)
    print(f"# The bundle's SHA-256 is {policy.sha256}.")
    print(f"# It {standing(policy.contract)}.")
    print("# To change its contract, edit this and run:")
    print("#   legbridge import BUNDLE --config THIS.yaml -o NEW.onnx")
    print(contract_yaml(policy.contract, arguments.provenance), end="")
    if policy.contract.provenance and not arguments.provenance:
        print("# --provenance shows where the weights came from.")
    return 0
