"""The policies that the bridge has loaded, and which of them is in use."""

from __future__ import annotations

from typing import NamedTuple, Sequence

from legbridge.errors import InputError, unknown_name
from legbridge.policy.bundle import Policy
from legbridge.policy.contract import Contract
from legbridge.policy.controller import AnyPolicy
from legbridge.robot import Robot

USABLE_SHARE = 0.7  # of a period; the estimator, the guards and ROS need the rest


class Slot(NamedTuple):
    policy: AnyPolicy
    step_time: float = 0.0
    """The processor time of one step in the control loop, s."""


class Slots(NamedTuple):
    """There is none for a robot that only stands, or that another controller drives."""

    walking: tuple[Slot, ...]
    get_up: Policy | None = None
    fallback: Policy | None = None
    number: int = 0
    """That of the active slot."""

    @classmethod
    def checked(
        cls,
        robot: Robot,
        walking: Sequence[Slot],
        get_up: Policy | None = None,
        fallback: Policy | None = None,
    ) -> Slots:
        slots = cls(tuple(walking), get_up, fallback)
        for policy in slots.loaded:
            robot.require_same_legs(policy.robot, f"the policy {policy.name}")
        for policy in (*slots.policies, *filter(None, [fallback])):
            if policy.purpose != "walk":
                raise InputError(
                    f"the policy {policy.name} gets up, and does not walk; "
                    "give it as get_up_policy"
                )
        if fallback and fallback.contract.needs_outside_inputs:
            raise InputError(
                f"fallback_policy: {fallback.name} needs a map or another input from "
                "outside, which may be the very thing that fails; give a blind policy"
            )
        return slots

    @property
    def policies(self) -> list[AnyPolicy]:
        return [slot.policy for slot in self.walking]

    @property
    def loaded(self) -> list[AnyPolicy]:
        """The get-up policy and the fallback too."""
        return [*self.policies, *filter(None, [self.get_up, self.fallback])]

    @property
    def contracts(self) -> list[Contract]:
        """Those of all the loaded bundles."""
        return [policy.contract for policy in self.loaded if policy.contract]

    @property
    def active(self) -> AnyPolicy | None:
        return self.walking[self.number].policy if self.walking else None

    def choosing(self, number: int) -> Slots:
        return self._replace(number=number)

    def find(self, choice: str) -> int:
        """The slot that a name or a number means. No choice means the first."""
        names = [policy.name for policy in self.policies]
        numbers = [str(number) for number in range(len(names))]
        if names.count(choice) > 1:
            raise InputError(f"two policies are called {choice}; give a slot's number")
        if choice in names:
            return names.index(choice)
        if choice in numbers or not choice:
            return int(choice or 0)
        raise unknown_name("policy or slot", choice, [*names, *numbers])

    def label(self) -> str:
        """What `find` takes for the active slot."""
        names = [policy.name for policy in self.policies]
        is_unique = bool(names) and names.count(names[self.number]) == 1
        return names[self.number] if is_unique else str(self.number)

    def can_run_beside(self, number: int, deadline: float) -> bool:
        """Whether this computer can step both that slot and the active one in time."""
        both = (self.walking[self.number], self.walking[number])
        shortest = min(deadline, *(slot.policy.period for slot in both))
        return sum(slot.step_time for slot in both) <= USABLE_SHARE * shortest
