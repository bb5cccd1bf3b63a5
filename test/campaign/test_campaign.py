"""A minute of the safety campaign. `python -m benchmarks` runs thousands of outings."""

import pytest

from campaign.judge import HARMLESS, judge
from campaign.outings import Outing, call, draw, draw_with_bundles, fault
from campaign.shrinking import shrink
from legbridge.control.guards.sensors import SensorGuards

pytestmark = pytest.mark.long
ONCE_HARMFUL = [305]  # the policy was faded out under a robot that still rocked


# In 841 motors that report no torque go deaf. In 888 a controller lets the robot sink.
# In 525 a long probe would let undamped legs drift until they cross.
# In 101551 two legs are lifted hard in turn, with no torque reported.
@pytest.mark.parametrize("seed", [*range(50), 525, 841, 888, 101551])
def test_the_bridge_does_the_robot_no_harm(seed):
    kind, line, _ = judge(draw(seed))
    replay = f"python -m benchmarks --replay {seed}"
    assert kind in HARMLESS, f"{line}; `{replay}` shrinks it"


@pytest.mark.parametrize("seed", ONCE_HARMFUL)
def test_an_outing_that_once_did_harm_does_none(seed):
    assert judge(draw_with_bundles(seed))[0] in HARMLESS


def test_a_bridge_that_misses_a_frozen_imu_is_found_out_by_a_short_script(monkeypatch):
    monkeypatch.setattr(SensorGuards, "check", lambda *_: [])
    world = {"builtin.start": "held", "state_rate": 250.0, "timestep": 0.004}
    needed = [call("walk", (0.3, 0, 0)), fault(frozen_sensor="imu"), call("run", 1.0)]
    outing = Outing(["trot"], {}, world, [fault(jitter=0.0), *needed, call("stop")])
    assert judge(outing)[0] == "blind"
    assert shrink(outing, "blind").steps == needed
