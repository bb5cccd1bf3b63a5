"""The bridge's services. None of them keeps the control loop waiting."""

from __future__ import annotations

import time
from concurrent.futures import Future
from functools import partial
from pathlib import Path
from typing import Callable

from legbridge.control.bridge import Bridge
from legbridge.control.modes import Action
from legbridge.recording.recorder import Recorder
from legbridge.ros.node import Node, Outcome

AWAITED = (Action.STAND, Action.WALK, Action.LIE_DOWN)


class BridgeServices:
    """`step` makes a request take effect at once. `recordings` is where new ones go."""

    def __init__(
        self,
        node: Node,
        bridge: Bridge,
        step: Callable[[], None],
        recorder: Recorder,
        recordings: str,
    ) -> None:
        self._bridge = bridge
        self._step = step
        self._waiting: list[tuple[Action, Future[Outcome]]] = []
        for action in Action:
            node.serve(f"~/{action.value}", partial(self._act, action))
            if bridge.parameters.simulated:  # names that no real robot's bridge has
                node.serve(f"sim/bridge/{action.value}", partial(self._act, action))
        for action in AWAITED:
            node.serve(
                f"~/{action.value}_and_wait", partial(self._act_and_wait, action)
            )
        node.serve("~/start_recording", lambda: _outcome(recorder.start(recordings)))
        node.serve("~/stop_recording", lambda: _outcome(recorder.stop()))

    def answer_arrivals(self) -> None:
        """Call after each step of the bridge that has events."""
        waiting = self._waiting
        self._waiting = []
        for action, future in waiting:
            outcome = self._bridge.outcome(action, time.monotonic())
            if outcome is None:
                self._waiting.append((action, future))
            else:
                future.set_result(outcome)

    def _act(self, action: Action) -> Outcome:
        reply = self._bridge.act(action, time.monotonic())
        self._step()
        return reply

    def _act_and_wait(self, action: Action) -> Outcome | Future[Outcome]:
        reply = self._act(action)
        if not reply[0]:
            return reply
        future: Future[Outcome] = Future()
        self._waiting.append((action, future))
        self.answer_arrivals()
        return future


def _outcome(request: Future[Path]) -> Future[Outcome]:
    """The message is the recording's path, or what went wrong."""
    outcome: Future[Outcome] = Future()

    def finish(done: Future[Path]) -> None:
        error = done.exception()
        outcome.set_result((error is None, str(error or done.result())))

    request.add_done_callback(finish)
    return outcome
