"""Signs that a bundle's contract is not the one that its network was trained with.

A robust policy can stay upright with half its action scale, or at twice its rate, so
survival does not rule these mistakes out.
"""

from __future__ import annotations

import dataclasses
import math
from typing import Mapping

import numpy as np

from legbridge.errors import InputError
from legbridge.events import Finding, Level
from legbridge.policy.contract import Contract
from legbridge.policy.provenance import ESSENTIALS, stated_fields, training_record

# A share of the tracking error. In six public policies, doubling a halved action scale
# left at most 0.55 of it.
_CLEARLY_BETTER = 2 / 3
_SCALE_FACTORS = {"twice": 2.0, "half": 0.5}
_LARGEST_SCALE = 10.0  # that a contract accepts
_FREE_TO_CHANGE = ("provenance", "command_ranges", "robot")


def variants(contract: Contract, trained_rate: float) -> dict[str, Contract | None]:
    """The contracts to probe, by name. Each differs by one of the usual mistakes.

    None stands for the bundle as it is.
    """
    found: dict[str, Contract | None] = {"given": None}
    for name, factor in _SCALE_FACTORS.items():
        scale = factor * np.array(contract.action_scale)
        scale = scale.clip(-_LARGEST_SCALE, _LARGEST_SCALE)
        found[name] = dataclasses.replace(contract, action_scale=tuple(scale))
    is_usual = math.isclose(contract.period * trained_rate, 1, rel_tol=0.02)
    if not is_usual and "period" not in stated_fields(contract):
        found["rate"] = dataclasses.replace(contract, period=1 / trained_rate)
    return found


def judge_scale(
    errors: Mapping[str, float], contract: Contract, tolerable: float
) -> list[Finding]:
    """`errors` is each variant's tracking error in m/s, or infinity after a failure."""
    given = errors["given"]
    if math.isfinite(given) and "action_scale" in stated_fields(contract):
        return []  # a better score does not overrule the trainer
    at_present = f"{given:.2f} m/s" if math.isfinite(given) else "failing"
    return [
        Finding(
            "action_scale",
            Level.ERROR,
            f"With {name} its action scale it walks far better (tracking error "
            f"{errors[name]:.2f} m/s instead of {at_present}), so the scale is "
            "probably wrong.",
            "take action_scale from the training configuration, and import again",
        )
        for name in _SCALE_FACTORS
        if errors[name] < min(_CLEARLY_BETTER * given, tolerable)
    ]


def judge_rate(
    errors: Mapping[str, float], contract: Contract, trained_rate: float
) -> list[Finding]:
    if math.isinf(errors.get("rate", math.inf)):
        return []
    rate = f"{1 / contract.period:.3g} Hz"
    text = (
        f"It runs at {rate}, but also walks at {trained_rate:.3g} Hz, the rate that it "
        "is assumed to be trained at, so its rate is probably wrong."
    )
    remedy = (
        f"import it again with the training's period; if that is {rate}, set "
        "trained_rate to that"
    )
    return [Finding("rate", Level.ERROR, text, remedy)]


def judge_edits(contract: Contract) -> list[Finding]:
    """Our trainer stores the contract twice, and no edit changes the second copy."""
    present = contract.to_dict()
    trained = {**present, **training_record(contract)}
    try:
        # An older record lacks the fields that have been added since, and this fills
        # them in.
        trained = Contract.from_dict(trained).to_dict()
    except InputError as error:
        text = (
            f"Its record of the contract that it was trained with is damaged: {error}."
        )
        return [
            Finding(
                "contract", Level.ERROR, text, "use the bundle as the trainer wrote it"
            )
        ]
    names = [
        name
        for name in present
        if name not in _FREE_TO_CHANGE and present[name] != trained[name]
    ]
    if not names:
        return []
    text = (
        "Its contract differs from the one that it was trained with, in "
        f"{', '.join(names)}."
    )
    remedy = (
        "use the bundle as the trainer wrote it; gains.kp_scale and gains.kd_scale "
        "tune the gains"
    )
    return [Finding("contract", Level.ERROR, text, remedy)]


def suspicion(contract: Contract, reasons: list[Finding]) -> str:
    """What to rule out first after a no-go: whatever no trainer has stated."""
    stated = stated_fields(contract)
    doubtful = [words for name, words in ESSENTIALS.items() if name not in stated]
    if not (reasons and doubtful):
        return ""
    return (
        "Suspect the contract before you retrain. The bundle does not say that its "
        f"trainer's files gave these: {', '.join(doubtful)}. A wrong one spoils a good "
        "network in the same ways. Compare `legbridge inspect` with the training "
        "configuration."
    )


def contract_first(reason: Finding) -> Finding:
    """`reason`, advising to retrain only once the contract is known to be right."""
    if not reason.remedy.startswith("train"):
        return reason
    remedy = f"first check the contract, and only then {reason.remedy}"
    return dataclasses.replace(reason, remedy=remedy)
