"""Measure the nodes over DDS, and run the safety campaign. See docs/benchmarks.md."""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from cyclone_robot import CycloneGo2
from harness.network import private_network
from harness.rig import Rig

from benchmarks import campaign, drills, loop, soak

# For the loop and the soak. Missed deadlines are counted, and do not end the run.
PARAMETERS = """
bridge:
  ros__parameters:
    policies: [trot, stairs]
    get_up_policy: get-up
    guards.max_missed_deadlines: 100
"""


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument(
        "--only", choices=("loop", "drills", "campaign"), help="one part, and not all"
    )
    parser.add_argument(
        "--seconds",
        type=float,
        default=6.0,
        help="for each echo in a round; the bridge gets twice that",
    )
    parser.add_argument("--repeats", type=int, default=2, help="of each drill")
    parser.add_argument(
        "--drill",
        default="",
        metavar="TEXT",
        help="only the drills whose name contains this",
    )
    parser.add_argument("--outings", type=int, default=2000, help="of the campaign")
    parser.add_argument("--first", type=int, default=0, help="the first outing's seed")
    parser.add_argument(
        "--replay",
        type=int,
        metavar="SEED",
        help="print only this outing, as a script that is shrunk if it does harm",
    )
    parser.add_argument(
        "--soak",
        type=float,
        metavar="MINUTES",
        help="run the soak in place of the other parts",
    )
    parser.add_argument(
        "--json", type=Path, metavar="FILE", help="also write the figures here"
    )
    arguments = parser.parse_args()
    if arguments.replay is not None:
        parts = {}
    elif arguments.soak:
        parts = {"soak": (soak, 60 * arguments.soak)}
    else:
        parts = {
            "loop": (loop, arguments.seconds),
            "drills": (drills, arguments.repeats, arguments.drill),
        }
        parts = {
            name: part for name, part in parts.items() if arguments.only in (None, name)
        }
    if "loop" in parts:
        loop.prepare()
    results = {}
    with tempfile.TemporaryDirectory() as folder, open(
        Path(folder) / "nodes.log", "w"
    ) as log:
        for name, (module, *settings) in parts.items():
            options = (
                {"parameters": "", "cable": CycloneGo2}
                if module is drills
                else {"parameters": PARAMETERS}
            )
            with private_network(folder), Rig(folder, output=log, **options) as rig:
                try:
                    results[name] = module.run(rig, *settings)
                except BaseException:
                    print(Path(log.name).read_text()[-3000:], file=sys.stderr)
                    raise
    if arguments.replay is not None:
        results["campaign"] = campaign.replay(arguments.replay)
    elif arguments.only in (None, "campaign") and not arguments.soak:
        jobs = len(os.sched_getaffinity(0))
        results["campaign"] = campaign.run(arguments.first, arguments.outings, jobs)
    print(f"\nLoad at the end: {os.getloadavg()[0]:.1f}, on {os.cpu_count()} cores.")
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=2))
    return int(bool(results.get("campaign", {}).get("harm")))


sys.exit(main())
