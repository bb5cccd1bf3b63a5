import dataclasses
import math

import pytest
from networks import contract
from shared_data import SHARED, needs_shared

from legbridge import Policy
from legbridge.analysis.check import suspects
from legbridge.events import Finding, Level
from legbridge.policy.provenance import ESSENTIALS

WALKS = {"given": 0.06, "twice": math.inf, "half": 0.3}


def recorded(description):
    provenance = {"trained_with": description.to_dict()}
    return dataclasses.replace(description, provenance=provenance)


@pytest.mark.parametrize(
    "edit",
    [
        {"period": 0.01},
        {"action_scale": [0.2] * 12},
        {"kp": [25] * 12},
        {"action_clip": [-1, 1]},
    ],
)
def test_an_edit_after_training_is_named(edit):
    (finding,) = suspects.judge_edits(dataclasses.replace(recorded(contract()), **edit))
    assert finding.name == "contract"
    assert finding.text.endswith(f"in {next(iter(edit))}.")


def test_narrower_command_ranges_are_no_edit():
    ranges = [[-0.5, 0.5]] * 3
    narrower = dataclasses.replace(recorded(contract()), command_ranges=ranges)
    assert suspects.judge_edits(narrower) == []


def test_a_record_from_before_terms_had_more_fields_is_no_edit():
    older = recorded(contract())
    for term in older.provenance["trained_with"]["observation"]:
        del term["input"]
    assert suspects.judge_edits(older) == []


@needs_shared
@pytest.mark.parametrize("name", ["policy", "trained", "imported"])
def test_no_released_bundle_seems_edited(name):
    policy = Policy.load(SHARED / f"released/ec34ddc/{name}.onnx")
    assert suspects.judge_edits(policy.contract) == []


def stated(*names, **changes):
    return contract(provenance={"stated_by_trainer": list(names)}, **changes)


def test_a_scale_is_suspect_only_if_its_neighbour_is_clearly_better_and_good():
    def is_suspect(description, **errors):
        return bool(suspects.judge_scale({**WALKS, **errors}, description, 0.25))

    assert is_suspect(contract(), twice=0.03)
    assert not is_suspect(contract(), twice=0.05)
    assert not is_suspect(contract(), given=math.inf, half=0.4)
    assert not is_suspect(stated("action_scale"), twice=0.03)
    assert is_suspect(stated("action_scale"), given=math.inf, twice=0.03)


def test_an_unusual_rate_is_suspect_unless_something_speaks_for_it():
    fast = contract(period=0.01)
    assert suspects.variants(fast, 50)["rate"].period == 0.02
    assert "rate" not in suspects.variants(fast, 100)
    assert "rate" not in suspects.variants(recorded(fast), 50)
    assert "rate" not in suspects.variants(stated("period", period=0.01), 50)
    assert suspects.judge_rate({**WALKS, "rate": 0.2}, fast, 50)
    assert not suspects.judge_rate({**WALKS, "rate": math.inf}, fast, 50)


def test_a_no_go_suspects_only_what_no_trainer_has_stated():
    reasons = [Finding("push", Level.ERROR, "It falls.", "train with harder pushes")]
    assert "contract before you retrain" in suspects.suspicion(contract(), reasons)
    assert not suspects.suspicion(contract(), [])
    assert not suspects.suspicion(recorded(contract()), reasons)
    assert not suspects.suspicion(stated(*ESSENTIALS), reasons)
    guessed_gains = stated(*ESSENTIALS.keys() - {"kp", "kd"})
    assert "these: stiffness, damping." in suspects.suspicion(guessed_gains, reasons)
    assert suspects.contract_first(reasons[0]).remedy.startswith("first check")
