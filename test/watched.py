"""A simulation for tests that judge a reaction by the robot."""

import math

from legbridge import Robot, Simulation

GO2 = Robot.load()
QUICK = {"state_rate": 250.0, "timestep": 0.004}
JOINT_STATE = {"driver": "joint_state"}
TORQUE = {**JOINT_STATE, "joint_state.interface": "torque", "state_rate": 500.0}
GROUNDS = {
    "up": {"world.stair_height": 0.16},
    "down": {"world.stair_height": -0.16},
    "slope": {"world.slope": 0.245},
}


class Watched(Simulation):
    """It keeps the worst that has happened to the robot."""

    def __init__(self, policy="trot", world=None, parameters=None, start="held"):
        world = {**QUICK, "builtin.start": start, **(world or {})}
        super().__init__(policy, parameters=parameters, sim=world)
        self.on_step = self._look
        self.forget()

    def forget(self):
        self.tilt = self.upwards = self.downwards = 0.0

    def logged(self, name):
        return [event.message for event in self.events if event.name == name]

    def time_to(self, mode, patience=10.0):
        start = self.time
        while self.mode != mode:
            assert self.time - start < patience, self.events[-4:]
            self.run(0.004)
        return self.time - start

    def _look(self):
        _, x, y, _ = self.true_quaternion
        self.tilt = max(self.tilt, 2 * math.asin(min(math.hypot(x, y), 1.0)))
        self.upwards = max(self.upwards, self.true_velocity[2])
        self.downwards = max(self.downwards, -self.true_velocity[2])


def walking(policy="trot", world=None, parameters=None, seconds=1.0):
    sim = Watched(policy, world, parameters)
    sim.walk((0.5, 0, 0))
    sim.run(seconds)
    return sim
