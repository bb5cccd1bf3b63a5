"""A minute of the safety campaign. `python -m benchmarks` runs thousands of outings."""

import pytest

from campaign.judge import HARMLESS, judge
from campaign.outings import Outing, call, draw, fault
from campaign.shrinking import shrink
from legbridge.control import ground


@pytest.mark.parametrize("seed", range(50))
def test_the_bridge_does_the_robot_no_harm(seed):
    kind, line, _ = judge(draw(seed))
    replay = f"python -m benchmarks --replay {seed}"
    assert kind in HARMLESS, f"{line}; `{replay}` shrinks it"


def test_a_bridge_that_takes_stairs_for_a_floor_is_found_out_by_a_short_script(
    monkeypatch,
):
    monkeypatch.setattr(ground.Footholds, "ground", lambda _: ground.Ground())
    world = {"world.stair_height": 0.17, "builtin.start": "held", "state_rate": 200.0}
    walk = [call("walk", (0.5, 0, 0)), call("run", 3.0)]
    end = [call("stand", wait=False), call("run", 3.0)]
    outing = Outing(["stairs"], {}, world, [*walk, *end, fault(jitter=0.0)])
    assert judge(outing)[0] == "toppled"
    assert shrink(outing, "toppled").steps == walk + end
