"""An explanation as sentences, for the terminal and for the page alike."""

from __future__ import annotations

from typing import Iterator, NamedTuple, Sequence

import numpy as np

from legbridge.analysis.explain.anomalies import Anomaly
from legbridge.analysis.explain.explanation import Explanation
from legbridge.analysis.explain.policy_replay import PolicyRun
from legbridge.analysis.logs.samples import RecordedEvent
from legbridge.analysis.logs.scores import score_lines
from legbridge.analysis.wording import numbered
from legbridge.files import printable

_SAME_TARGETS = 1e-3  # rad; processors round differently
_MOST_ENTRIES = 60
_MOST_LISTED = 8

# These tell the story, so each one is kept however often it repeats.
_STORY = {
    "mode": "The mode is {}",
    "operator": "Operator: {}",
    "parameter": "Parameter {}",
    "policy": "Policy: {}",
}
_SAME_SPELL = 60.0  # s between repeats of another event that are told as one


def summary(result: Explanation) -> str:
    time = result.replay.samples.time
    states = f"{result.replay.states} states in {time[-1] - time[0]:.1f} s"
    return f"{states}, on the robot {result.run.robot.name}"


def terminal_lines(result: Explanation) -> Iterator[str]:
    yield f"{result.path}: {summary(result)}"
    entries = shortened(timeline(result.run.events, result.anomalies), _MOST_ENTRIES)
    if entries:
        yield "\nTimeline"
        yield from (f"{entry.time:9.2f} s  {entry.text}" for entry in entries)
    if result.anomalies:
        yield "\nOut of the ordinary, with the likeliest cause first"
        anomalies = [f"From {one.start:.2f} s: {one.text}" for one in result.anomalies]
        yield from numbered(anomalies, _MOST_LISTED)
    else:
        yield f"\n{without_anomalies(result)}"
    if result.policy_run:
        yield f"\nThe policy {result.policy_run.policy.name}"
        yield from action_lines(result.policy_run)
        yield from observation_lines(result)
    if result.envelope:
        outliers = result.envelope.outliers
        yield from numbered(
            [f"{one}, from {one.start:.2f} s." for one in outliers], _MOST_LISTED
        )
    yield ""
    yield from estimator_lines(result)


def without_anomalies(result: Explanation) -> str:
    """A run that went wrong is not called clean just because no cause was found."""
    fault, catch = result.run.fault, result.run.catch
    no_cause = "No fault of a sensor, a motor or the link was found, and no push."
    if catch:
        return f"{no_cause} Look at what was commanded before the catch."
    if fault and fault.name != "stop":
        return f"{no_cause} The guard's own message is all that the recording tells."
    return "Nothing was out of the ordinary."


def is_reproduced(run: PolicyRun) -> bool:
    return bool(np.abs(run.differences.targets).max(initial=0) < _SAME_TARGETS)


def action_lines(run: PolicyRun) -> Iterator[str]:
    differences = run.differences
    if not len(differences):
        yield "The recording has no actions or joint targets to compare it with."
        return
    sizes = np.abs(differences.targets)
    source = "observations built from the recorded states"
    if run.is_fed_recorded:
        source = "the recorded observations"
    if is_reproduced(run):
        yield f"Given {source}, it reproduces the actions of all {len(sizes)} steps."
        return
    is_different = sizes.max(axis=1) >= _SAME_TARGETS
    first = differences.time[is_different][0]
    row, joint = np.unravel_index(sizes.argmax(), sizes.shape)
    by_joint = np.sqrt(np.mean(sizes**2, axis=0))
    names = run.policy.robot.joint_names
    worst = ", ".join(
        f"{names[j]} {by_joint[j]:.3f}" for j in np.argsort(-by_joint)[:3]
    )
    yield (
        f"Given {source}, its joint targets differ from the recorded ones in "
        f"{is_different.sum()} of {len(sizes)} steps, first at {first:.2f} s."
    )
    yield (
        f"They differ by {np.sqrt(np.mean(by_joint**2)):.3f} rad RMS ({worst}), and "
        f"most at {differences.time[row]:.2f} s, by {sizes.max():.3f} rad at "
        f"{names[joint]}."
    )
    terms = run.policy.contract.observation
    if not run.is_fed_recorded and any(one.period or one.frequency for one in terms):
        yield "Its gait clock need not be in step with the recorded gait."
    if run.has_missed_start:
        yield "Its network has a memory, which began before the recorded steps did."
    elif run.is_own:
        yield "This very bundle made those steps, so they should not differ."


def observation_lines(result: Explanation) -> Iterator[str]:
    """What introduces the list of outliers."""
    assert result.policy_run is not None
    envelope = result.envelope
    if envelope is None:
        yield "The recording has too little walking to compare with simulation."
        return
    if not result.policy_run.is_commanded:
        yield "The recording has no commands, so the robot's own motion stands in."
    if envelope.trouble:
        yield envelope.trouble
    if not envelope.is_compared:
        return
    verdict = "no observation lies clearly outside what it meets in simulation"
    if envelope.outliers:
        verdict = "these observations lie outside what it meets in simulation"
    yield (
        f"From {envelope.start:.1f} to {envelope.end:.1f} s, {verdict} under the same "
        f"commands{':' if envelope.outliers else '.'}"
    )


def estimator_lines(result: Explanation) -> Iterator[str]:
    if result.replay.fallbacks:
        yield (
            "The estimator failed, and the classical filter stood in, for "
            f"{result.replay.fallbacks} states."
        )
    if result.truth is None:
        yield f"No scores: {result.no_truth}."
        return
    yield f"Reference: {result.truth.alignment.description}"
    yield from score_lines(result.replay, result.truth)


class TimelineEntry(NamedTuple):
    time: float
    text: str
    tone: str = ""
    """``fault``, ``anomaly`` or nothing."""


def timeline(
    events: Sequence[RecordedEvent], anomalies: Sequence[Anomaly]
) -> list[TimelineEntry]:
    entries = [_entry(spell) for spell in _spells(events)]
    earliest = min(anomalies, key=lambda anomaly: anomaly.start, default=None)
    for anomaly in anomalies:
        lead = "First out of the ordinary" if anomaly is earliest else "Unusual"
        # The remedy follows in the list of anomalies.
        summary = anomaly.text.partition(". ")[0].rstrip(".")
        entries.append(TimelineEntry(anomaly.start, f"{lead}: {summary}", "anomaly"))
    return sorted(entries, key=lambda entry: entry.time)


def shortened(entries: list[TimelineEntry], most: int) -> list[TimelineEntry]:
    """The start and the end, and between them only faults and anomalies."""
    if len(entries) <= most:
        return entries
    head = entries[: most // 4]
    tail = entries[-most // 2 :]
    middle = entries[len(head) : -len(tail)]
    kept = [entry for entry in middle if entry.tone][-most // 4 :]
    note = f"From here to {tail[0].time:.2f} s, {len(middle) - len(kept)} entries are"
    return [*head, TimelineEntry(middle[0].time, f"{note} left out"), *kept, *tail]


def _spells(events: Sequence[RecordedEvent]) -> list[list[RecordedEvent]]:
    spells: list[list[RecordedEvent]] = []
    latest: dict[tuple[str, str], list[RecordedEvent]] = {}
    for event in events:
        spell = latest.get((event.name, event.message))
        is_alone = event.name in _STORY or event.is_fault
        if is_alone or spell is None or event.time - spell[-1].time > _SAME_SPELL:
            spell = []
            latest[event.name, event.message] = spell
            spells.append(spell)
        spell.append(event)
    return spells


def _entry(spell: list[RecordedEvent]) -> TimelineEntry:
    event = spell[0]
    time = max(event.time, 0.0)
    name, message = printable(event.name), printable(event.message.partition("\n")[0])
    if name == "fallback":
        return TimelineEntry(time, f"CAUGHT: {message}", "fault")
    if event.is_fault:
        title = "STOP" if name == "stop" else f"FAULT {name}"
        return TimelineEntry(time, f"{title}: {message}", "fault")
    if name in _STORY:
        return TimelineEntry(time, _STORY[name].format(message))
    text = f"{name}: {message}"
    if len(spell) > 1:
        text += f" ({len(spell)} times, until {spell[-1].time:.1f} s)"
    return TimelineEntry(time, text)
