"""A controller that fails on purpose, to show that the fallback catches the robot.

legbridge sim --policy examples/failing_controller.py:Failing --command 0.3 0 0
"""

from legbridge import Policy, Robot


class Failing:
    """The shipped trot, which raises an exception after three seconds."""

    period = 0.02

    def __init__(self, robot):
        self.trot = Policy.load("trot")

    def reset(self, state):
        self.trot.reset()
        self.start = state.time

    def step(self, state, estimate, command):
        if state.time - self.start > 3.0:
            raise RuntimeError("this failure is on purpose")
        return self.trot.step(state, estimate.velocity, command)


if __name__ == "__main__":
    from legbridge import Simulation  # needs MuJoCo, which a robot lacks

    sim = Simulation(Failing(Robot.load("go2")))
    sim.walk((0.8, 0, 0))
    sim.run(6.0)
    print(sim.diagnostics["controller"].message)
