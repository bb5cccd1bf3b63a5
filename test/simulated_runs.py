"""Short recordings of the whole bridge in simulation, each made once."""

import functools
import tempfile
from pathlib import Path

from legbridge import Simulation

PLANTED_AT = 2.0  # s into the recording
ALONE = {"fallback_policy": ""}
_FOLDER = tempfile.TemporaryDirectory()
_QUICK = {"builtin.start": "held", "state_rate": 250.0}


def record(name, plant, after, sim=(), policy=None, **options):
    """Walk, call `plant` with the simulation, and go on for `after` seconds."""
    path = Path(_FOLDER.name) / f"{name}.mcap"
    with Simulation(policy, sim={**_QUICK, **dict(sim)}, record=path, **options) as run:
        run.walk((0.5, 0, 0.2))
        run.run(max(PLANTED_AT - run.time, 1.0))  # joint_state takes longer to start
        plant(run)
        run.run(after)
    return path


@functools.lru_cache(maxsize=None)
def clean_run():
    def swerve(run):
        run.set_parameters({"limits.acceleration": 4.0})
        run.walk((-0.4, 0.3, -0.8))

    return record("clean", swerve, 2.5, {"world.payload": 2.0, "seed": 5})


@functools.lru_cache(maxsize=None)
def fall():
    return record("fall", lambda run: run.push((0, 4.0, 0)), 1.2, parameters=ALONE)
