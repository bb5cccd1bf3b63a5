"""A controller of your own: a model-based trot with feed-forward torques.

    legbridge sim --policy examples/own_controller.py:Trot --command 0.5 0 0

The standing legs push with the forces that steer the trunk. The swinging legs follow an
arc to where the robot will need them. It is for level ground. All vectors are in the
base frame.
"""

import numpy as np

from legbridge import MotorCommand, Robot

GRAVITY = 9.81
DIAGONALS = np.array([0.0, 0.5, 0.5, 0.0])  # the phases of FR, FL, RR and RL


class Trot:
    period = 0.004
    command_ranges = ((-0.8, 1.0), (-0.4, 0.4), (-1.0, 1.0))

    def __init__(self, robot):
        self.robot = robot
        self.home = robot.kinematics.feet(robot.standing_pose)
        self.swing_time = 0.28 * np.sqrt(robot.leg_length)
        self.inertia = robot.mass * np.square(self.home[:, :2]).mean()

    def reset(self, state):
        self.time = state.time
        self.phase = 0.0
        self.trim = np.zeros(3)
        self.lift_off = self.home.copy()

    def step(self, state, estimate, command):
        robot = self.robot
        legs = robot.kinematics.legs(state.q)
        w, x, y, z = state.quaternion
        up = np.array([2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x**2 + y**2)])
        velocity = estimate.velocity
        wanted = np.array([command[0], command[1], 0.0])
        turning = np.array([0.0, 0.0, command[2]])

        # With nothing to do, the gait waits until all four feet are down.
        is_needed = np.any(command) or np.linalg.norm(velocity[:2]) > 0.15
        if is_needed or self.phase % 0.5:
            advanced = self.phase + (state.time - self.time) / (2 * self.swing_time)
            has_landed = advanced // 0.5 > self.phase // 0.5 and not is_needed
            self.phase = 0.0 if has_landed else advanced % 1
        # The model knows nothing of friction or load, so the speed is trimmed.
        self.trim += 1.5 * (state.time - self.time) * (wanted - velocity) * [1, 1, 0]
        self.trim = self.trim.clip(-0.4 * abs(wanted), 0.4 * abs(wanted))
        wanted += self.trim
        self.time = state.time
        progress = 2 * ((self.phase + DIAGONALS) % 1)[:, None]
        swings = (progress[:, 0] > 0) & (progress[:, 0] < 1)
        self.lift_off[~swings] = legs.feet[~swings]

        # The force and the moment that the trunk needs, shared among the standing feet.
        sag = (legs.feet[~swings] @ up).mean() - self.home[:, 2].mean()
        force = robot.mass * (
            (GRAVITY + 150 * sag) * up + [5, 5, 12] * (wanted - velocity)
        )
        moment = self.inertia * (
            250 * np.cross([0, 0, 1], up) + 15 * (turning - state.gyro)
        )
        effects = [
            np.vstack([np.eye(3), np.cross(foot, np.eye(3)).T]) for foot in legs.feet
        ]
        effect = np.hstack(effects) * np.repeat(~swings, 3)
        weights = np.array([1, 1, 1, 5, 5, 5])[:, None]
        wrench = weights[:, 0] * np.append(force, moment)
        forces = np.linalg.lstsq(weights * effect, wrench, rcond=1e-3)[0].reshape(4, 3)
        tau = -np.einsum("lxj,lx->lj", legs.jacobians, forces)

        # Raibert's rule: land half a stance ahead, and further on if it is too fast.
        ground_speed = wanted + np.cross(turning, self.home)
        landing = self.home + self.swing_time / 2 * ground_speed
        landing += 0.2 * (velocity - wanted) * [1, 1, 0]
        landing -= np.outer(landing @ up - self.home[:, 2], up)
        angle = np.pi * progress
        stride, lift = landing - self.lift_off, 0.16 * robot.leg_length * up
        arc = self.lift_off + stride * (1 - np.cos(angle)) / 2 + lift * np.sin(angle)
        along_arc = stride * np.sin(angle) / 2 + lift * np.cos(angle)
        speeds = np.where(
            swings[:, None], along_arc * np.pi / self.swing_time, -ground_speed
        )
        dq = np.linalg.solve(legs.jacobians, speeds[..., None]).ravel()

        return MotorCommand(
            q=robot.kinematics.inverse(arc, state.q, iterations=2),
            kp=2 * robot.gains.policy_kp * np.repeat(swings, 3),
            kd=1.5 * robot.gains.policy_kd,
            dq=dq,
            tau=tau.ravel() + robot.viscous_friction * dq,
        )


if __name__ == "__main__":
    from legbridge import Simulation  # needs MuJoCo, which a robot lacks

    sim = Simulation(Trot(Robot.load("go2")))
    sim.walk((0.5, 0, 0))
    sim.run(3.0)
    print(f"The robot is {sim.mode.value} at {sim.true_velocity[0]:.2f} m/s.")
