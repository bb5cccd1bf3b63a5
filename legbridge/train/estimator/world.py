"""A group of simulated robots of one kind, each with its own body, feet and ground."""

from __future__ import annotations

import mujoco
import numpy as np
from mujoco.batch import Batch

from legbridge.robot import GRAVITY, LEGS, Robot
from legbridge.rotations import quaternion_from_angles
from legbridge.sim.motor_law import add_servo, batch_servos
from legbridge.sim.robot_model import JOINTS, build_spec
from legbridge.sim.terrain import Terrain, flights, stones

PERIOD = 0.002  # s, of the physics and of the robot's state
_DROP = 0.02  # m


def draw_terrain(rng: np.random.Generator, stairs: bool) -> Terrain:
    if stairs:
        return Terrain(boxes=flights(rng.uniform(0.08, 0.21), rng.uniform(0.25, 0.35)))
    height = rng.uniform(0.03, 0.1) * (rng.random() < 0.2)
    return Terrain(boxes=stones(height, rng, start=0.4, reach=2.5)[:24])


def log_uniform(
    rng: np.random.Generator, low: float, high: float, shape: int | tuple[int, ...]
) -> np.ndarray:
    return np.exp(rng.uniform(np.log(low), np.log(high), shape))


def sometimes(
    rng: np.random.Generator,
    share: float,
    values: np.ndarray,
    otherwise: np.ndarray | float = 0.0,
) -> np.ndarray:
    """`values` for a random `share` of the first axis, and `otherwise` elsewhere."""
    chosen = rng.random((len(values), *[1] * (values.ndim - 1))) < share
    return np.where(chosen, values, otherwise)


class World:
    """A slope is a tilt of gravity: `slope` turns the simulator's frame level.

    With `on_stairs`, the robots face along the terrain's x axis, and nothing slopes.
    """

    def __init__(
        self,
        rng: np.random.Generator,
        robot: Robot,
        robots: int,
        on_stairs: bool,
        threads: int,
    ) -> None:
        self.robot = robot
        self.on_stairs = on_stairs
        is_elastic = rng.random() < 0.65
        self.model = model = _build(robot, draw_terrain(rng, on_stairs), is_elastic)
        self.batch = Batch(model, robots, threads)
        self.servos = batch_servos(self.batch)
        self.q_index = np.array([model.joint(name).qposadr[0] for name in JOINTS])
        self.dq_index = np.array([model.joint(name).dofadr[0] for name in JOINTS])
        self.base = model.body("base").id
        self.calves = [model.body(f"{leg}_calf").id for leg in LEGS]
        self._vary_robots(rng, robots)
        self._vary_contacts(rng, robots)
        self.compliance = np.zeros((robots, 2))
        """Of the thighs and the hips, which give along x and y, rad / N m."""
        if is_elastic:
            self._vary_springs(rng, robots)

        zeros = np.zeros(robots)
        angle = sometimes(rng, 0.2 * (not on_stairs), rng.uniform(0, 0.3, robots))
        self.slope = quaternion_from_angles(zeros, angle, zeros)
        self.gravity = GRAVITY * np.stack([np.sin(angle), zeros, -np.cos(angle)], -1)
        self.batch.expand("opt.gravity")[:] = self.gravity
        self.batch.set_const()

        heading = rng.uniform(-1, 1, robots) * (0.3 if on_stairs else np.pi)
        qpos = self.batch.bind("qpos")
        qpos[:, :2] = rng.uniform(-0.1, 0.1, (robots, 2))
        qpos[:, 2] = robot.standing_height + _DROP
        qpos[:, 3:7] = quaternion_from_angles(zeros, zeros, heading)
        qpos[:, self.q_index] = robot.standing_pose

    def _vary_springs(self, rng: np.random.Generator, robots: int) -> None:
        springs = [self.model.joint(f"{name}_spring").id for name in JOINTS]
        per_part = np.tile(log_uniform(rng, 0.7, 1.4, (robots, 3)), 4)
        stiffness = log_uniform(rng, 200, 1500, (robots, 1)) * per_part
        self.batch.expand("jnt_stiffness")[:, springs] = stiffness
        self.compliance = 1 / stiffness[:, [1, 0]]
        dofs = self.model.jnt_dofadr[springs]
        damping = log_uniform(rng, 0.3, 3, (robots, 1))
        self.batch.expand("dof_damping")[:, dofs] = damping

    def _vary_robots(self, rng: np.random.Generator, robots: int) -> None:
        expand = self.batch.expand
        motors = self.dq_index
        payload = sometimes(rng, 0.4, rng.uniform(-1, 6, robots))
        expand("body_mass")[:, self.base] += payload
        expand("body_inertia")[:, self.base] *= 1 + payload[:, None] / 10
        expand("body_ipos")[:, self.base] += (
            rng.normal(0, 0.004, (robots, 3)) * payload[:, None]
        )
        self.mass = self.robot.mass + payload
        for field, low in (
            ("dof_armature", 0.3),
            ("dof_damping", 0.2),
            ("dof_frictionloss", 0.2),
        ):
            expand(field)[:, motors] *= rng.uniform(
                low, 1.3, (robots, 1)
            ) * rng.uniform(0.7, 1.3, (robots, 12))
        expand("site_pos")[:, self.model.site("imu").id] += sometimes(
            rng, 0.5, rng.normal(0, 0.005, (robots, 3))
        )

    def _vary_contacts(self, rng: np.random.Generator, robots: int) -> None:
        expand = self.batch.expand
        feet = [self.model.geom(leg).id for leg in LEGS]
        expand("opt.cone")[:] = rng.random(robots) < 0.8
        expand("opt.impratio")[:] = np.where(
            expand("opt.cone"), log_uniform(rng, 10, 150, robots), 1
        )
        friction = sometimes(
            rng,
            0.1 * (not self.on_stairs),
            rng.uniform(0.1, 0.35, robots),
            log_uniform(rng, 0.5 if self.on_stairs else 0.35, 1.3, robots),
        )
        expand("geom_friction")[..., 0] = friction[:, None]
        expand("geom_friction")[..., 1:] = log_uniform(rng, 0.002, 0.03, (robots, 1, 2))
        expand("geom_condim")[:, feet] = sometimes(rng, 0.3, np.full((robots, 1), 6), 3)
        expand("geom_solref")[:, feet, 0] = sometimes(
            rng, 0.5, log_uniform(rng, 0.005, 0.04, (robots, 1)), 0.02
        )
        expand("geom_solref")[:, feet, 1] = sometimes(
            rng, 0.4, rng.uniform(0.5, 1.2, (robots, 1)), 1.0
        )
        # Soft ground: the contact starts weak, and hardens over some millimetres.
        soft = np.stack(
            [
                rng.uniform(0.02, 0.6, robots),
                np.full(robots, 0.97),
                rng.uniform(0.003, 0.025, robots),
            ],
            -1,
        )
        expand("geom_solimp")[:, feet, :3] = sometimes(
            rng, 0.2, soft, self.model.geom_solimp[feet[0], :3]
        )[:, None]
        expand("geom_size")[:, feet, 0] += sometimes(
            rng, 0.4, rng.uniform(-0.003, 0.003, (robots, 1))
        )
        expand("geom_pos")[:, feet] += sometimes(
            rng, 0.4, rng.normal(0, 0.002, (robots, 1, 3))
        )


def _build(robot: Robot, terrain: Terrain, is_elastic: bool) -> mujoco.MjModel:
    """`is_elastic` puts a spring between each motor and its link."""
    spec = build_spec(robot, PERIOD)
    spec.option.disableflags |= mujoco.mjtDisableBit.mjDSBL_ISLAND  # there is only one
    spec.option.iterations = 20
    spec.option.tolerance = 1e-6
    for actuator, name in zip(list(spec.actuators), JOINTS):
        spec.delete(actuator)
        add_servo(spec, name, name)
    for name in JOINTS if is_elastic else ():
        joint = spec.joint(name)
        joint.parent.add_joint(
            name=f"{name}_spring",
            axis=joint.axis,
            stiffness=1000,
            damping=1,
            armature=0.001,
        )
    terrain.add_to(spec, spec.geom("floor"))
    return spec.compile()
