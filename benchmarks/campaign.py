"""Many random outings of the safety campaign. See docs/benchmarks.md."""

import time
from collections import Counter
from multiprocessing import Pool

from campaign.judge import HARMLESS, judge
from campaign.outings import draw
from campaign.shrinking import shrink


def _verdict(seed):
    return seed, *judge(draw(seed))


def run(first, count, jobs):
    """Print each harmful outing as it is found, and return the counts."""
    verdicts, modes = Counter(), Counter()
    start = time.monotonic()
    with Pool(jobs) as pool:
        for seed, kind, line, seen in pool.imap(_verdict, range(first, first + count)):
            verdicts[kind] += 1
            modes.update(seen)
            if kind not in HARMLESS:
                print(f"seed {seed}: {kind}: {line}", flush=True)
    harm = sum(number for kind, number in verdicts.items() if kind not in HARMLESS)
    print(f"\n{count} outings in {time.monotonic() - start:.0f} s: {dict(verdicts)}")
    print(f"Outings that reached each mode: {dict(modes.most_common())}")
    return {"outings": count, "harm": harm, **verdicts}


def replay(seed):
    """Print one outing's verdict, and the shortest script that does its harm."""
    outing = draw(seed)
    kind, line, _ = judge(outing)
    print(f"seed {seed}: {kind} {line}", flush=True)
    print(outing if kind in HARMLESS else shrink(outing, kind))
    return {"outings": 1, "harm": int(kind not in HARMLESS)}
