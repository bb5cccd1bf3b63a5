"""Run `legbridge check` from outside: each bundle's verdict, and the check's cost.

Run: python -m benchmarks.check [BUNDLE...] [--scaling] [--params FILE]

Memory is the peak of the resident sets of the command and its workers together. It
needs Linux.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HEADER = "| Policy | Verdict | Mixes survived | Against a go |"


def resident(pid):
    """Of a process and all below it, MB."""
    process = Path(f"/proc/{pid}")
    try:
        pages = int((process / "statm").read_text().split()[1])
        lists = [path.read_text() for path in process.glob("task/*/children")]
    except OSError:  # it has just ended
        return 0
    children = " ".join(lists).split()
    return pages * resource.getpagesize() / 1e6 + sum(map(resident, children))


def children_cpu_time():
    times = os.times()
    return times.children_user + times.children_system


def run(words):
    """The check's result, and its cost in words."""
    command = [sys.executable, "-m", "legbridge", "check", *words, "--json", "-"]
    start = time.monotonic()
    cpu_before = children_cpu_time()
    memory = 0
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(command, stdout=output)
        while process.poll() is None:
            memory = max(memory, resident(process.pid))
            time.sleep(0.25)
        if process.returncode not in (0, 1):
            sys.exit(process.returncode)
        output.seek(0)
        result = json.load(output)
    cost = (
        f"{result['episodes']} episodes, {result['simulated_seconds']:.0f} s "
        f"simulated: {time.monotonic() - start:.1f} s, "
        f"{children_cpu_time() - cpu_before:.1f} s of CPU, {memory:.0f} MB, "
        f"load average {os.getloadavg()[0]:.1f}"
    )
    return result, cost


def row(result):
    mixes = result["combinations"]
    survived = sum(not mix["failure"] for mix in mixes)
    cells = [
        Path(result["policy"]).stem,
        result["verdict"],
        f"{survived} of {len(mixes)}" if mixes else "-",
        ", ".join(reason["name"].replace("_", " ") for reason in result["reasons"]),
    ]
    return f"| {' | '.join(cells)} |"


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "bundles", nargs="*", default=["trot"], metavar="BUNDLE", help="default: trot"
    )
    parser.add_argument(
        "--scaling", action="store_true", help="also run ten times the episodes"
    )
    parser.add_argument("--params", metavar="FILE", help="passed on to the check")
    arguments = parser.parse_args()
    options = [f"--params={arguments.params}"] if arguments.params else []
    print(HEADER)
    for bundle in arguments.bundles:
        for episodes in (1, 10) if arguments.scaling else (1,):
            result, cost = run([bundle, f"--episodes={episodes}", *options])
            print(row(result), flush=True)
            print(f"  {cost}", file=sys.stderr)


if __name__ == "__main__":
    main()
