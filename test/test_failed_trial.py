"""A bundle that failed its trial does not move a robot, unless the operator says so."""

import math

import pytest
from bundles import with_terms

from legbridge import LegbridgeError, Policy, Simulation
from legbridge.analysis.check.standing import clear_failed_trial
from legbridge.control.parameters import BridgeParameters
from legbridge.control.refusals import policy_finding
from legbridge.events import Level

FAILED = {"trial": {"by": "import", "failure": "falls"}}
AS_ON_A_ROBOT = {"allow_failed_trial": ["another"]}


@pytest.fixture
def failed(tmp_path):
    return with_terms(tmp_path / "doubtful.onnx", provenance=FAILED)


def test_it_stands_but_does_not_walk(failed):
    sim = Simulation(failed, parameters=AS_ON_A_ROBOT)
    sim.stand()
    with pytest.raises(LegbridgeError, match=r"failed its trial.*allow_failed_trial"):
        sim.walk()
    sim.command = (0.5, 0, 0)
    sim.run(1.0)
    assert abs(sim.plant.velocity[0]) < 0.05


@pytest.mark.parametrize("parameters", [{"allow_failed_trial": ["doubtful"]}, {}])
def test_it_walks_if_it_is_named_and_in_any_simulation(failed, parameters):
    sim = Simulation(failed, parameters=parameters)
    sim.stand()
    sim.walk()
    sim.command = (0.5, 0, 0)
    sim.run(2.0)
    assert sim.plant.velocity[0] > 0.3


def test_a_walk_does_not_switch_to_it_or_rely_on_it_as_a_fallback(failed):
    sim = Simulation(["trot", failed], parameters=AS_ON_A_ROBOT)
    sim.stand()
    sim.walk()
    sim.run(1.5)
    with pytest.raises(LegbridgeError, match="failed its trial"):
        sim.bridge.choose_policy("doubtful", sim.time)

    sim = Simulation(parameters={**AS_ON_A_ROBOT, "fallback_policy": failed})
    sim.stand()
    with pytest.raises(LegbridgeError, match="failed its trial"):
        sim.walk()


def test_it_does_not_get_a_fallen_robot_up(tmp_path):
    path = with_terms(tmp_path / "up.onnx", base="get-up", provenance=FAILED)
    parameters = {**AS_ON_A_ROBOT, "get_up_policy": path}
    sim = Simulation([], parameters=parameters, sim={"builtin.start": "released"})
    sim.plant.place(sim.robot.folded_pose, roll=math.pi)
    sim.run(1.5)
    with pytest.raises(LegbridgeError, match="failed its trial"):
        sim.stand()


def test_the_doctor_and_the_log_name_each_policy_with_its_hash_and_standing(failed):
    policy = Policy.load(failed)
    finding = policy_finding(policy, BridgeParameters())
    assert finding.level is Level.ERROR
    assert finding.text == (
        f"doubtful (SHA-256 {policy.sha256[:12]}) "
        "failed its trial: in simulation it falls"
    )
    assert policy_finding(policy, BridgeParameters(simulated=True)).level is Level.WARN
    assert policy_finding(Policy.load(), BridgeParameters()).level is Level.OK


def test_a_go_clears_the_very_bundle_that_got_it(failed):
    before = Policy.load(failed)
    assert not clear_failed_trial(failed, Policy.load().sha256)
    assert clear_failed_trial(failed, before.sha256)
    after = Policy.load(failed)
    assert policy_finding(after, BridgeParameters()).text.endswith("passed its check")
    assert not clear_failed_trial(failed, after.sha256)
