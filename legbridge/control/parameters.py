"""All that an operator can tune in the bridge.

Most groups stand beside their code. Those of the node and of the drivers stand here, so
that the simulator and the check can read a whole parameter file.
"""

from __future__ import annotations

from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from legbridge.control.guard_parameters import GetUpParameters, GuardParameters
from legbridge.control.handover import TakeoverParameters
from legbridge.control.inputs import InputParameters
from legbridge.control.limits import FilterParameters, GainParameters, LimitParameters
from legbridge.control.operator import OperatorParameters
from legbridge.control.postures import MotionParameters
from legbridge.errors import InputError
from legbridge.parameters import (
    FROM_ROBOT_FILE,
    declarations,
    group,
    parameter,
    updated,
)
from legbridge.policy.controller import AnyPolicy
from legbridge.policy.provenance import has_failed_trial
from legbridge.robot import Robot
from legbridge.robot.conventions import DRIVERS

SLOTS = 4

# For a robot whose file gives no temperatures: the Go2's, which are on the low side.
_WARN_TEMPERATURE = 80.0  # deg C
_MAX_TEMPERATURE = 85.0  # deg C


def _rate(what: str) -> float:
    meaning = f"Rate at which {what} published; 0 for never. More costs processor time."
    return parameter(50.0, meaning, "Hz", 0.0, 500.0)


@dataclass(frozen=True)
class FrameParameters:
    odom: str = parameter(
        "odom",
        "The name of odometry's fixed frame. If another odometry has the same name, "
        "a map in that frame is scanned in the wrong place.",
    )
    base: str = parameter(
        "base_link",
        "The name of the trunk's frame. If other nodes expect another name, they "
        "cannot find the robot.",
    )
    footprint: str = parameter(
        "base_footprint",
        "The name of the level frame on the ground under the trunk; empty for none. "
        "If another node publishes it too, the frame jumps.",
    )
    imu: str = parameter(
        "imu_link",
        "The name of the IMU's frame. If another node publishes it too, readings are "
        "turned wrongly.",
    )
    use_namespace: bool = parameter(
        True,
        "Put the node's namespace before each frame. Without it, two robots that "
        "share /tf overwrite each other's transforms.",
    )


@dataclass(frozen=True)
class PublishParameters:
    odom_rate: float = _rate("odom, its transforms and the foot contacts are")
    joint_rate: float = _rate("joint_states is")
    imu_rate: float = _rate("imu is")
    diagnostics_rate: float = parameter(
        2.0,
        "Rate at which /diagnostics and the battery are published. With a low rate, "
        "warnings show late.",
        "Hz",
        0.1,
        20.0,
    )
    tf: bool = parameter(
        True,
        "Publish the transform from odom to the base. If another node does too, the "
        "robot jumps between the two.",
    )


@dataclass(frozen=True)
class RecordParameters:
    path: str = parameter(
        "",
        "Where to record the run: a new MCAP file, a folder/ or a pattern like "
        "%F-%H%M.mcap; empty for no recording. A long run can fill the disk, which "
        "ends the recording and leaves the robot alone.",
    )
    black_box: bool = parameter(
        True,
        "Save the last 30 s at each fault and at exit. Without it, a fall that was not "
        "recorded cannot be explained.",
    )
    folder: str = parameter(
        "",
        "Where black boxes go; empty for legbridge/ in ROS's log folder. If it cannot "
        "be written, a fall leaves no evidence.",
    )


@dataclass(frozen=True)
class RealtimeParameters:
    priority: int = parameter(
        0,
        "SCHED_FIFO priority of the control thread. With 0, other programs can make "
        "the loop pause.",
        "",
        0,
        99,
    )
    cpus: str = parameter(
        "",
        "The processors to run on, such as '2,3' or '2-3'; empty for any. On a busy "
        "one the loop pauses.",
    )
    wait_set: bool = parameter(
        True,
        "Wait on a bare wait set. With false, rclpy's executor serves. It costs more "
        "processor time, and states and commands pass at 200 Hz at most.",
    )


@dataclass(frozen=True)
class JointStateParameters:
    joints_topic: str = parameter(
        "joint_states",
        "Where the hardware publishes sensor_msgs/JointState. If it is wrong, no state "
        "arrives.",
    )
    imu_topic: str = parameter(
        "imu_sensor_broadcaster/imu",
        "Where the hardware publishes sensor_msgs/Imu, along the IMU's own axes. With "
        "an IMU other than the one in the robot's file, the robot misjudges its tilt "
        "and falls.",
    )
    command_topic: str = parameter(
        "{}_controller/commands",
        "The forward command controllers' topics. The braces stand for position, "
        "velocity, effort, kp and kd. If they are wrong, no command reaches the "
        "motors, not even damping.",
    )
    command_joints: tuple[str, ...] = parameter(
        (),
        "The order of `joints` in those controllers; empty for the robot file's. With "
        "a wrong order, each joint gets another's command and the robot thrashes.",
    )
    interface: str = parameter(
        "gains",
        "gains sends all five, for motors with a PD law of their own. torque sends "
        "effort alone, and needs a link of 500 Hz or the joints shake.",
        choices=("gains", "torque"),
    )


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
        "A bundle, a shipped name or a controller as FILE.py:CLASS, for the first "
        "slot; empty for the first of policies, or the trot. It cannot change while "
        "the robot walks.",
        live=True,
    )
    policies: tuple[str, ...] = parameter(
        (),
        "Up to four such policies, which R1 with Up, Right, Down and Left chooses "
        "between. They cannot change while the robot walks.",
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
    fallback_policy: str = parameter(
        "",
        "A bundle that catches the robot when a fall is coming, or when the policy or "
        "controller fails; empty for none. Try it in a harness first. A simulated Go2 "
        "has stairs, unless you set this.",
    )
    allow_failed_trial: tuple[str, ...] = parameter(
        (),
        "The names of bundles that may move the robot although they failed their "
        "trial in simulation. Expect a fall, and use a harness.",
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

    def bars(self, policy: AnyPolicy) -> bool:
        """Whether `policy` has failed its trial, and must not move this robot."""
        is_allowed = self.simulated or policy.name in self.allow_failed_trial
        contract = policy.contract
        return not is_allowed and contract is not None and has_failed_trial(contract)

    def for_robot(self, robot: Robot) -> BridgeParameters:
        """With the robot's own value wherever that is asked for."""
        changes = {
            name: resolve(self, name, own, robot)
            for name, own in own_values(robot).items()
        }
        return updated(self, changes)


def own_values(robot: Robot) -> dict[str, Any]:
    """By the names of the bridge's parameters."""
    limits = robot.limits
    return {
        "gains.stand_kp": robot.gains.stand_kp,
        "gains.stand_kd": robot.gains.stand_kd,
        "gains.damping_kd": robot.gains.damping_kd,
        "limits.velocity": limits.velocity,
        "guards.max_joint_speed": limits.max_joint_speed,
        "guards.warn_temperature": limits.warn_temperature or _WARN_TEMPERATURE,
        "guards.max_temperature": limits.max_temperature or _MAX_TEMPERATURE,
        "guards.min_voltage": limits.min_voltage or 0.0,
    }


def resolve(parameters: object, name: str, own: Any, robot: Robot) -> Any:
    """The value of `name`, or `own` where it asks for that. Both may be tuples."""
    shares = declarations(parameters)[name].shares

    def resolved(value: float, own: float) -> float:
        if value == FROM_ROBOT_FILE:
            return float(own)
        remedy = f"set it to {FROM_ROBOT_FILE:g} for the robot's own {own:g}"
        if value < 0:
            raise InputError(f"{name} cannot be {value:g}; {remedy}")
        low, high = (
            (round(own * share, 6) for share in shares) if shares else (0, value)
        )
        if not low <= value <= high:
            raise InputError(
                f"{name} must be from {low:.3g} to {high:.3g} for the robot "
                f"{robot.name}, not {value:g}; {remedy}"
            )
        return value

    given = attrgetter(name)(parameters)
    return (
        tuple(map(resolved, given, own))
        if isinstance(given, tuple)
        else resolved(given, own)
    )
