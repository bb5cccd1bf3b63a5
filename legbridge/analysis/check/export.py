"""A check's results for other programs: as JSON, and as CSV."""

from __future__ import annotations

import csv
import dataclasses
import io
import json
from typing import Any, Sequence

from legbridge.analysis.check.axes import AXES
from legbridge.analysis.check.metrics import MEASURES
from legbridge.analysis.check.result import FORMAT_VERSION, Result, Series
from legbridge.policy.bundle import DEFAULT_POLICY
from legbridge.policy.contract import COMMAND_AXES

_FORMULA_SIGNS = ("=", "+", "-", "@")


def as_json(policies: Sequence[Series]) -> str:
    """Each policy's worst result, with the next policy's under ``against``."""
    document = None
    for series in reversed(policies):
        worst = series.worst
        others = [_fields(one) for one in series.results if one is not worst]
        document = {**_fields(worst), "other_seeds": others, "against": document}
    versioned = {"format_version": FORMAT_VERSION, **(document or {})}
    return json.dumps(versioned, indent=2, allow_nan=False) + "\n"


def as_csv(policies: Sequence[Series]) -> str:
    """One row for each policy and seed, in SI units. What was not measured is empty."""
    rows = [_row(result) for series in policies for result in series.results]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(rows[0]), lineterminator="\n")
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue()


def _fields(result: Result) -> dict[str, Any]:
    fields = dataclasses.asdict(result, dict_factory=_without_level)
    return {"verdict": result.verdict, **fields}


def _without_level(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """A finding's level shows in whether it is among the reasons or the cautions."""
    return {name: value for name, value in fields if name != "level"}


def _row(result: Result) -> dict[str, Any]:
    policy = result.policy or DEFAULT_POLICY
    margins = {name: margin.survived for name, margin in result.margins.items()}
    return {
        # A spreadsheet would run a name that looks like a formula.
        "policy": f"./{policy}" if policy.startswith(_FORMULA_SIGNS) else policy,
        "seed": result.seed,
        "verdict": result.verdict,
        "reasons": " ".join(one.name for one in result.reasons),
        "cautions": " ".join(one.name for one in result.cautions),
        **{name: result.measures.get(name) for name in MEASURES},
        **{f"margin_{name}": margins.get(name) for name in AXES},
        "mixes": len(result.combinations),
        "mixes_survived": sum(not mix.failure for mix in result.combinations),
        **{
            f"{axis}_{end}": value
            for axis, pair in zip(COMMAND_AXES, result.command_ranges)
            for end, value in zip(("min", "max"), pair)
        },
        "policy_sha256": result.policy_sha256,
    }
