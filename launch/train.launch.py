"""The trainer, and with watch:=true a simulated robot that runs each new bundle."""

from launch.actions import Shutdown

from legbridge.ros.launching import plan as launching
from legbridge.ros.launching.launch_files import (
    enter_simulation,
    launch_description,
    node,
    node_actions,
)

ARGUMENTS = {
    "model": ("", "policy or estimator; a policy by default"),
    "output": ("", "the file to write; policy.onnx by default"),
    "params_file": ("", launching.HELP["params"]),
    "preset": ("", "quick, for a modest result in minutes on a CPU; or gpu"),
    "task": ("", "trot, stairs or get-up; the trot by default"),
    "robot": ("", "a robot's name or file; by default the teacher's, or the Go2"),
    "teacher": ("", "a bundle to learn from"),
    "estimator": ("", launching.HELP["estimator"]),
    "num_envs": ("", "robots simulated at once"),
    "resume": (False, "continue the output's earlier run"),
    "watch": (
        False,
        "also start a simulated robot, which takes each new bundle while it stands",
    ),
    "policy": ("", "with watch: the first bundle, which any robot but the Go2 needs"),
    "view": (False, "with watch: " + launching.HELP["view"]),
}


def actions(values):
    from legbridge.sim.launching import SimulationPlan

    options = launching.Options(
        policy=values["policy"],
        robot=values["robot"],
        params=values["params_file"],
        estimator=values["estimator"],
        view=values["view"],
    )
    settings = {
        "node.model": values["model"],
        "node.output": launching.absolute(values["output"]),
        "node.preset": values["preset"],
        "task": values["task"],
        "robot": launching.name_or_path(values["robot"]),
        "teacher": launching.name_or_path(values["teacher"]),
        "node.resume": values["resume"],
        "node.autostart": True,
        "estimator_file": launching.absolute(values["estimator"]),
        "num_envs": values["num_envs"],
    }
    arguments = launching.ros_arguments(options, settings)
    plan = SimulationPlan(options)
    environment = plan.environment
    trainer = node(
        "trainer", arguments, environment, Shutdown(reason="the trainer has ended")
    )
    if values["watch"]:
        return [trainer, *node_actions(plan)]
    return [trainer, *enter_simulation(environment)]


def generate_launch_description():
    return launch_description("train.launch.py", ARGUMENTS, actions)
