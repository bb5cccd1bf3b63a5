"""What can be set about the simulated robot: its world, sensors and firmware."""

from __future__ import annotations

from dataclasses import dataclass

from legbridge.control.parameters import JointStateParameters
from legbridge.parameters import group, parameter
from legbridge.robot.conventions import DRIVERS
from legbridge.sim.body import BodyParameters
from legbridge.sim.faults import FaultParameters
from legbridge.sim.joints import JointParameters


@dataclass(frozen=True)
class WorldParameters(BodyParameters):
    friction: float = parameter(
        0.0,
        "Friction between robot and ground; 0 keeps the model's. With a low value the "
        "feet slide, and the estimate suffers.",
        "",
        0.0,
        5.0,
    )
    damping: float = parameter(
        1.0,
        "Scales the kd that the motors really apply, apart from their strength. With a "
        "low value the legs overshoot.",
        "",
        0.1,
        5.0,
    )
    joint_friction: float = parameter(
        1.0,
        "Scales the joints' viscous and dry friction. With a high value the feet drag.",
        "",
        0.0,
        20.0,
    )
    backlash: float = parameter(
        0.0,
        "Total play between each motor and its link. With much of it, the legs rattle "
        "and the estimate is noisy.",
        "rad",
        0.0,
        0.5,
    )
    slope: float = parameter(
        0.0,
        "Slope of the ground, uphill ahead of the robot. On a steep one the robot "
        "slides, or trips the tilt guard.",
        "rad",
        -0.8,
        0.8,
        live=True,
    )
    step_height: float = parameter(
        0.0,
        "Height of slabs that lie across the way, ahead and behind. A policy trips on "
        "any that are higher than it lifts its feet.",
        "m",
        0.0,
        0.8,
        live=True,
    )
    stair_height: float = parameter(
        0.0,
        "Riser of a flight of eight steps that begins 1 m ahead. A negative one leads "
        "down. A policy for flat ground stalls or falls on it.",
        "m",
        -0.8,
        0.8,
        live=True,
    )
    roughness: float = parameter(
        0.0,
        "Height of the tallest stones around the robot. High ones catch the feet.",
        "m",
        0.0,
        0.4,
        live=True,
    )
    wave_height: float = parameter(
        0.0,
        "Height of three smooth ridges ahead, which are 2 m apart. The trunk must "
        "pitch with them.",
        "m",
        0.0,
        0.5,
        live=True,
    )
    harness: float = parameter(
        0.0,
        "Height at which a rope holds the trunk; 0 for none. It follows the robot. "
        "Above the standing height, the feet hang free.",
        "m",
        0.0,
        3.0,
        live=True,
    )


@dataclass(frozen=True)
class SensorParameters:
    """Directions and signs come from the seed."""

    noise: float = parameter(
        1.0,
        "Scales the noise that real Go2s show, at rest and while they walk. With 0, a "
        "policy that amplifies noise looks smooth.",
        "",
        0.0,
        20.0,
    )
    accel_bias: float = parameter(
        0.25,
        "Size of the accelerometer's bias. A large one misleads the estimator until "
        "it has learned it.",
        "m/s^2",
        0.0,
        10.0,
    )
    gyro_bias: float = parameter(
        0.008,
        "Size of the gyro's bias. A large one makes the robot veer.",
        "rad/s",
        0.0,
        2.0,
    )
    imu_tilt: float = parameter(
        0.0,
        "How far the IMU is mounted from level. The robot then leans, and drifts that "
        "way.",
        "rad",
        0.0,
        0.8,
    )
    imu_yaw: float = parameter(
        0.0,
        "How far the IMU is turned about the vertical, beyond what the robot's file "
        "says. A policy then corrects the wrong way.",
        "rad",
        -3.15,
        3.15,
    )
    imu_rate: float = parameter(
        0.0,
        "Rate at which the IMU gives new values; 0 for that of the states. With a low "
        "one, the policy learns late of a stumble.",
        "Hz",
        0.0,
        1000.0,
    )
    encoder_offset: float = parameter(
        0.0,
        "Largest error of a joint's zero. With a large one the robot limps and veers.",
        "rad",
        0.0,
        0.8,
    )
    effort: bool = parameter(
        True,
        "Whether a robot with the joint_state driver reports its torques. Without "
        "them, a policy that observes torques may not walk.",
    )
    orientation: bool = parameter(
        True,
        "Whether the IMU's orientation is filled in. Without it, the bridge refuses to "
        "stand up.",
    )
    arm: bool = parameter(
        False,
        "With the joint_state driver, an arm's JointState follows each of the legs' on "
        "their topic. The robot should walk as before.",
    )


@dataclass(frozen=True)
class MapParameters:
    """The elevation map, which is made only while someone listens."""

    type: str = parameter(
        "grid_map",
        "grid_map for grid_map_msgs/GridMap, or height_map for unitree_go/HeightMap. "
        "If the bridge expects the other type, no map arrives.",
        choices=("grid_map", "height_map"),
    )
    rate: float = parameter(
        10.0,
        "Rate at which the map is published. If maps come less often than the "
        "bridge's inputs.map_timeout, a walk ends.",
        "Hz",
        0.1,
        50.0,
    )
    size: float = parameter(
        3.0,
        "Width of the map, around the robot. Points of a scan that lie outside it are "
        "holes.",
        "m",
        0.5,
        8.0,
    )
    resolution: float = parameter(
        0.04,
        "The width of a cell. Wide cells misplace the edges of steps, and narrow ones "
        "cost processor time.",
        "m",
        0.01,
        0.5,
    )
    noise: float = parameter(
        0.004,
        "Standard deviation of a height. With much noise, the robot steps over "
        "obstacles that are not there.",
        "m",
        0.0,
        0.2,
    )
    holes: float = parameter(
        0.0,
        "Share of cells that are unknown. Beyond the bridge's inputs.max_holes, a "
        "walk ends.",
        "",
        0.0,
        1.0,
    )
    sight_depth: float = parameter(
        0.0,
        "Ground that is further than this below the lowest foot is unknown; 0 for no "
        "limit. The robot then stops before a drop.",
        "m",
        0.0,
        5.0,
    )
    lag: float = parameter(
        0.1,
        "Age of the map when it is published. An old map reaches less far ahead of "
        "the robot.",
        "s",
        0.0,
        2.0,
    )


@dataclass(frozen=True)
class BuiltinParameters:
    firmware: str = parameter(
        "mcf",
        "The built-in controller's name, or old for firmware without motion_switcher. "
        "It decides which calls the takeover uses.",
        choices=("mcf", "normal", "old"),
    )
    start: str = parameter(
        "lying",
        "How the robot starts: lying or standing under the built-in controller; or "
        "without it, released and lying, held up by a last command, or fallen on its "
        "back.",
        choices=("lying", "standing", "released", "held", "fallen"),
    )
    refuse_release: bool = parameter(
        False,
        "Answer each request to release the controller with an error. The takeover "
        "then fails, and the robot is left alone.",
    )
    command_timeout: float = parameter(
        0.0,
        "The motors go slack after this long without a command; 0 holds the last one. "
        "With a short time, a pause of the bridge drops the robot.",
        "s",
        0.0,
        10.0,
    )


@dataclass(frozen=True)
class SimParameters:
    robot: str = parameter(
        "",
        "A robot's name or file, or a bundle for that robot; empty for the Go2. If it "
        "is not the bridge's robot, the commands do not suit it.",
    )
    driver: str = parameter(
        "",
        "The driver whose topics it speaks; empty for what the robot's file says. If "
        "the bridge uses the other, it gets no state.",
        choices=("", *DRIVERS),
    )
    seed: int = parameter(
        0,
        "Seed of all noise, biases and faults. A result that holds for only one seed "
        "is luck.",
        "",
        0,
        2**31 - 1,
    )
    model: str = parameter(
        "",
        "An MJCF scene with the same robot, to use in place of our own model. One "
        "with other legs is refused.",
    )
    state_rate: float = parameter(
        500.0,
        "Rate at which states are published. A low one saves processor time, but "
        "delays are rounded to its period.",
        "Hz",
        100.0,
        1000.0,
    )
    timestep: float = parameter(
        0.002,
        "Longest step of the physics. Long steps make contacts inexact, and short "
        "ones can keep the simulation from running in real time.",
        "s",
        0.0002,
        0.005,
    )
    isolated: bool = parameter(
        False,
        "Use the driver's topics under sim/, for a bridge with simulated set. Without "
        "it the simulator stands in for the hardware, and refuses to run beside any.",
    )
    publish_clock: bool = parameter(
        False,
        "Publish simulated time on /clock. If two simulators in one domain do, stamps "
        "jump.",
    )
    view: bool = parameter(
        False,
        "Show the robot in a browser, on loopback. It costs processor time, which a "
        "slow computer may take from the bridge.",
    )
    view_port: int = parameter(
        8080,
        "The first port that the view tries. If it is in use, the view takes a later "
        "one.",
        "",
        1024,
        65535,
    )
    joints: JointParameters = group(JointParameters)
    world: WorldParameters = group(WorldParameters)
    sensors: SensorParameters = group(SensorParameters)
    map: MapParameters = group(MapParameters)
    builtin: BuiltinParameters = group(BuiltinParameters)
    joint_state: JointStateParameters = group(JointStateParameters)
    faults: FaultParameters = group(FaultParameters)
