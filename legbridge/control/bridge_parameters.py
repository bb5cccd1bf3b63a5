"""All that an operator can tune in the bridge. Each group stands beside its code."""

from __future__ import annotations

from dataclasses import dataclass

from legbridge.config.parameters import flatten, group, parameter, updated
from legbridge.control.driver_parameters import JointStateParameters
from legbridge.control.guard_parameters import GetUpParameters, GuardParameters
from legbridge.control.handover import TakeoverParameters
from legbridge.control.inputs import InputParameters
from legbridge.control.limits import FilterParameters, GainParameters, LimitParameters
from legbridge.control.node_parameters import (
    FrameParameters,
    PublishParameters,
    RealtimeParameters,
    RecordParameters,
)
from legbridge.control.operator import OperatorParameters
from legbridge.control.postures import MotionParameters
from legbridge.control.robots_own import filled, own_values
from legbridge.robot import Robot
from legbridge.robot.robot import DRIVERS

SLOTS = 4


@dataclass(frozen=True)
class BridgeParameters:
    robot: str = parameter(
        "",
        "A robot's name or file; empty for that of the policy. A policy for a robot "
        "with other legs is refused.",
    )
    driver: str = parameter(
        "",
        "How the hardware is reached; empty for what the robot's file says. With the "
        "wrong one, no state arrives.",
        choices=("", *DRIVERS),
    )
    policy: str = parameter(
        "",
        "A bundle or a shipped name for the first slot; empty for the first of "
        "policies, or the trot. It cannot change while the robot walks.",
        live=True,
    )
    policies: tuple[str, ...] = parameter(
        (),
        "Up to four bundles or shipped names, which R1 with Up, Right, Down and Left "
        "chooses between. They cannot change while the robot walks.",
        lengths=tuple(range(SLOTS + 1)),
        live=True,
    )
    active_policy: str = parameter(
        "",
        "The name of the policy in use, or its slot from 0 to 3; empty for the first. "
        "A switch that is not safe is refused.",
        live=True,
        or_number=True,
    )
    get_up_policy: str = parameter(
        "",
        "A bundle that turns a fallen robot upright after a reset and a request to "
        "stand; empty for none. Its legs then sweep all around it.",
    )
    commands: tuple[str, ...] = parameter(
        (),
        "The policies' extra commands, each as NAME=VALUE. Each is held to its trained "
        "range, and changes gradually.",
        live=True,
    )
    estimator: str = parameter(
        "",
        "An estimator file; empty for the shipped one. One that was calibrated on "
        "another robot misleads the policy, or is refused.",
    )
    shadow: bool = parameter(
        False,
        "Run the estimator, the policy and the guards, but send nothing to the robot. "
        "The bridge's stop chord then does nothing either.",
    )
    passive: bool = parameter(
        False,
        "Only estimate and record, while another controller drives. The bridge then "
        "sends nothing, and cannot stop the robot.",
    )
    rate: float = parameter(
        500.0,
        "Rate at which motor commands are published. Below 200 Hz some robots run "
        "rough.",
        "Hz",
        100.0,
        1000.0,
    )
    estimator_rate: float = parameter(
        500.0,
        "Most estimator updates per second. Fewer save processor time, and make the "
        "velocity noisier.",
        "Hz",
        50.0,
        500.0,
    )
    follow_trainer: bool = parameter(
        False,
        "Load each bundle that the trainer announces, unless the robot walks. A "
        "half-trained policy can fall, so this is refused unless simulated is true.",
    )
    simulated: bool = parameter(
        False,
        "Use the driver's topics under sim/, where only our simulator is. The "
        "simulation's launchers set it. With it, no real robot is seen or reached.",
    )
    gains: GainParameters = group(GainParameters)
    limits: LimitParameters = group(LimitParameters)
    filters: FilterParameters = group(FilterParameters)
    motion: MotionParameters = group(MotionParameters)
    get_up: GetUpParameters = group(GetUpParameters)
    inputs: InputParameters = group(InputParameters)
    guards: GuardParameters = group(GuardParameters)
    operator: OperatorParameters = group(OperatorParameters)
    takeover: TakeoverParameters = group(TakeoverParameters)
    joint_state: JointStateParameters = group(JointStateParameters)
    frames: FrameParameters = group(FrameParameters)
    publish: PublishParameters = group(PublishParameters)
    record: RecordParameters = group(RecordParameters)
    realtime: RealtimeParameters = group(RealtimeParameters)

    @property
    def listens_only(self) -> bool:
        return self.passive or self.shadow

    @property
    def policy_files(self) -> list[str]:
        """What each slot is given. It is empty if no policy is named."""
        files = [file for file in self.policies if file]
        return [self.policy, *files[1:]] if self.policy else files

    def for_robot(self, robot: Robot) -> BridgeParameters:
        """With the robot's own value wherever that is asked for."""
        values = flatten(self)
        changes = {
            name: filled(name, values[name], own, robot)
            for name, own in own_values(robot).items()
        }
        return updated(self, changes)
