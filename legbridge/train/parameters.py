"""Every setting of a training run. They need neither torch nor ROS to be read."""

from __future__ import annotations

from dataclasses import dataclass

from legbridge.parameters import group, parameter
from legbridge.sim.body import BodyParameters
from legbridge.sim.joints import JointParameters
from legbridge.train.task_parameters import (
    ActorParameters,
    ControlParameters,
    EpisodeParameters,
    ObservationParameters,
    RandomParameters,
    RewardParameters,
)

TASKS = ("trot", "stairs", "get-up")


@dataclass(frozen=True)
class EstimatorParameters:
    groups: int = parameter(
        50,
        "Groups of robots to simulate for 12 s, each with its own gaits and world.",
        "",
        1,
        10_000,
    )
    robots: int = parameter(24, "Robots in a group.", "", 2, 1024)
    policies: tuple[str, ...] = parameter(
        (), "Bundles whose gaits join the scripted ones."
    )
    stair_policies: tuple[str, ...] = parameter(
        (), "Bundles that climb the stairs in every fifth group."
    )
    shipped_policy: bool = parameter(
        True, "Whether the shipped trot and stairs policies supply gaits."
    )
    start_from: str = parameter(
        "", "An estimator file to go on from. With a robot, it is the shipped one."
    )
    updates: int = parameter(3500, "Gradient steps.", "", 1)
    lanes: int = parameter(
        256, "Robots whose next 24 samples make up a gradient step.", "", 1, 65_536
    )
    learning_rate: float = parameter(
        6e-3, "At its peak; it then falls to nothing.", "", 1e-6, 0.1
    )
    compile: bool = parameter(
        False, "Compile the filter's step: faster, but it needs a C++ compiler."
    )
    threads: int = parameter(
        0, "CPU threads for the simulation; 0 is all cores.", "", 0, 1024
    )
    seed: int = parameter(0, "Of every random draw.", "", 0, 2**31 - 1)


@dataclass(frozen=True)
class PpoParameters:
    """The learning algorithm."""

    actor_layers: tuple[int, ...] = parameter(
        (160, 128, 64), "Widths of the policy's hidden layers.", "", 4, 4096
    )
    critic_layers: tuple[int, ...] = parameter(
        (160, 128, 64), "Widths of the critic's hidden layers.", "", 4, 4096
    )
    horizon: int = parameter(16, "Steps of every robot per iteration.", "", 2, 1000)
    epochs: int = parameter(3, "Passes over each iteration's steps.", "", 1, 50)
    mini_batches: int = parameter(5, "Gradient steps per pass.", "", 1, 256)
    discount: float = parameter(
        0.98, "Weight of the next step's value.", "", 0.5, 0.9999
    )
    gae_lambda: float = parameter(
        0.92, "Trades the advantages' bias (0) against their noise (1).", "", 0.0, 1.0
    )
    optimiser: str = parameter(
        "soap",
        "soap learns more from each step; adam launches fewer kernels on a GPU.",
        choices=("soap", "adam"),
    )
    learning_rate: float = parameter(
        1e-3,
        "Learning rate at the start; it then follows the KL target.",
        "",
        1e-6,
        0.1,
    )
    kl: float = parameter(
        0.02, "Wanted change of the policy per iteration, at the start.", "", 1e-4, 1.0
    )
    final_kl: float = parameter(0.006, "The same at the end.", "", 1e-4, 1.0)
    entropy: float = parameter(
        0.005, "Pay for exploring; it fades to nothing by the end.", "", 0.0, 1.0
    )
    noise: float = parameter(
        0.4, "Standard deviation of actions at the start.", "", 0.05, 2.0
    )
    fine_tune_noise: float = parameter(
        0.165, "Replaces noise when fine-tuning, or with a teacher.", "", 0.05, 2.0
    )
    fine_tune_pace: float = parameter(
        0.25, "Scales kl, final_kl and entropy in those runs.", "", 0.01, 1.0
    )
    critic_warm_up: int = parameter(
        40,
        "Iterations, at most a tenth of all, in which a fine-tune trains only the "
        "critic.",
        "",
        0,
        10_000,
    )


@dataclass(frozen=True)
class ImitationParameters:
    """Learning from a teacher: first by imitation alone (DAgger), then beside PPO."""

    share: float = parameter(
        0.15, "Share of the run's steps that is imitation alone.", "", 0.0, 1.0
    )
    epochs: int = parameter(4, "How often each of those steps is learned.", "", 1, 100)
    learning_rate: float = parameter(
        3e-3, "Learning rate at the start of those steps.", "", 1e-6, 0.1
    )
    weight: float = parameter(
        0.02, "Pull towards the teacher when PPO starts.", "", 0.0, 100.0
    )
    final_weight: float = parameter(0.0, "The same at the end.", "", 0.0, 100.0)
    feedback: float = parameter(
        0.7,
        "Share of the tracking error that is added to the teacher's command.",
        "",
        0.0,
        5.0,
    )


@dataclass(frozen=True)
class NodeParameters:
    """For the trainer node. On the command line, arguments say the same."""

    model: str = parameter("policy", "What to train.", choices=("policy", "estimator"))
    preset: str = parameter("", "quick or gpu. Empty for the usual settings.")
    output: str = parameter(
        "policy.onnx", "The file to write. Its checkpoint and logs go beside it."
    )
    autostart: bool = parameter(False, "Start at once, and not at the start service.")
    resume: bool = parameter(
        False,
        "Continue the output's earlier run. A run stopped by service always continues.",
    )
    restarts: int = parameter(
        3, "How often a crashed run is started again from its checkpoint.", "", 0, 100
    )


@dataclass(frozen=True)
class TrainParameters:
    task: str = parameter("trot", "What the policy learns.", choices=TASKS)
    robot: str = parameter(
        "", "A robot's name or file. If empty, that of a bundle below, or the Go2."
    )
    num_envs: int = parameter(
        1024, "Robots simulated at once, per process.", "", 2, 262_144
    )
    steps: int = parameter(
        25_000_000,
        "Policy steps over all robots and processes. Unless set, it grows with them.",
        "",
        1,
    )
    device: str = parameter(
        "auto", "auto takes a GPU if one works.", choices=("auto", "cuda", "cpu")
    )
    backend: str = parameter(
        "auto",
        "auto is warp on a GPU and mujoco on a CPU.",
        choices=("auto", "warp", "mujoco"),
        former_choices=(("mjbatch", "mujoco"),),
    )
    threads: int = parameter(0, "CPU threads; 0 is all cores.", "", 0, 1024)
    seed: int = parameter(0, "Seed of every random draw.", "", 0, 2**31 - 1)
    fine_tune: str = parameter(
        "", "A bundle trained by legbridge to start from, instead of from nothing."
    )
    teacher: str = parameter("", "Any bundle to learn from first.")
    estimator_file: str = parameter(
        "", "The estimator whose output the policy sees; the shipped one if empty."
    )
    plugins: tuple[str, ...] = parameter(
        (), "Python files that define reward and observation terms. They are run."
    )
    save_interval: float = parameter(
        60.0, "Time between checkpoints, each with a new bundle.", "s", 0.0, 86_400.0
    )
    control: ControlParameters = group(ControlParameters)
    observation: ObservationParameters = group(ObservationParameters)
    actor: ActorParameters = group(ActorParameters)
    episode: EpisodeParameters = group(EpisodeParameters)
    joints: JointParameters = group(JointParameters)
    world: BodyParameters = group(BodyParameters)
    random: RandomParameters = group(RandomParameters)
    reward: RewardParameters = group(RewardParameters)
    ppo: PpoParameters = group(PpoParameters)
    imitation: ImitationParameters = group(ImitationParameters)
    estimator: EstimatorParameters = group(EstimatorParameters)
    node: NodeParameters = group(NodeParameters)
