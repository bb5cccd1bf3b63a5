"""Stand in for the programs that feed a policy through topics."""

from __future__ import annotations

from legbridge.policy.bundle import named_defaults
from legbridge.sim.lockstep import Lockstep


class TopicInputs:
    """Each input that no user's term supplies is held at its contract's default."""

    def __init__(self, loop: Lockstep) -> None:
        self._loop = loop
        self._values = {
            name: named_defaults(policy.contract)[name]
            for policy in loop.bridge.slots.loaded
            for name in policy.contract.external_inputs
            if name not in loop.models.terms
        }

    def feed(self) -> None:
        inputs = self._loop.bridge.inputs
        for name, values in self._values.items():
            inputs.on_values(self._loop.time, name, values)
