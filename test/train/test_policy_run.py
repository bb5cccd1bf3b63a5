import io
import os
import signal
import socket
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from bench import GO2
from tensordict import TensorDict
from training import tiny_environment
from training import training_words as words

from legbridge import Policy, RobotState
from legbridge.cli.main import main
from legbridge.train.checkpoint import load_checkpoint
from legbridge.train.policy import run
from legbridge.train.policy.edges import EdgeTrainer
from legbridge.train.policy.export import read_weights
from legbridge.train.policy.learner import Learner
from legbridge.train.policy.networks import Actor
from legbridge.train.run_folder import RunFolder
from legbridge.train.settings import load_settings
from legbridge.train.soap import Soap


def saved(output):
    return load_checkpoint(RunFolder(output).checkpoint, "policy")["learner"]


@pytest.fixture
def output(tmp_path):
    return tmp_path / "walk 20°.onnx"


def test_the_bundle_acts_as_the_trained_network_does(output):
    assert main(words(output, 96)) == 0
    learner = Learner(tiny_environment())
    learner.restore(saved(output))
    q, dq = GO2.standing_pose + np.linspace(-0.1, 0.1, 12), np.linspace(1, -1, 12)
    state = RobotState(
        0.0, q, dq, np.zeros(12), [1, 0, 0, 0], [0.1, 0.2, 0.3], [0, 0, 9.81]
    )
    velocity, command, clock = (0.4, 0, 0), (0.5, 0, 0.2), (0, 1)
    body = [*velocity, *state.gyro, 0, 0, -1, *command, *clock]
    observation = [*body, *(q - GO2.standing_pose), *dq, *np.zeros(12)]
    action = (
        learner.average(torch.tensor([observation], dtype=torch.float32))[0]
        .detach()
        .numpy()
    )
    motors = Policy.load(output).step(state, velocity, command)
    assert motors.q == pytest.approx(GO2.standing_pose + 0.25 * action, abs=1e-4)
    assert sorted(path.name for path in output.parent.iterdir()) == [
        output.name,
        "walk 20°.run",
    ]
    assert list(RunFolder(output).path.glob("events.out.tfevents.*"))


def test_a_restored_learner_has_all_its_state():
    first, second = (Learner(tiny_environment()) for _ in range(2))
    for _ in range(3):
        first.iterate()
    first.levels["push"], first.diverged = 0.37, 2
    stream = io.BytesIO()
    torch.save(first.state(), stream)
    second.restore(torch.load(io.BytesIO(stream.getvalue()), weights_only=True))
    assert (second.steps, second.iteration, second.diverged) == (96, 3, 2)
    assert second.environment.levels[1] == pytest.approx(0.37)
    assert second.network.normaliser.count == 96
    assert second.ppo.learning_rate == first.ppo.learning_rate
    for ours, theirs in (
        (first.ppo.actor, second.ppo.actor),
        (first.ppo.critic, second.ppo.critic),
    ):
        torch.testing.assert_close(
            ours.state_dict(), theirs.state_dict(), rtol=0, atol=0
        )
    torch.testing.assert_close(
        first.average.state_dict(), second.average.state_dict(), rtol=0, atol=0
    )
    torch.testing.assert_close(
        *(one.ppo.optimizer.state_dict()["state"] for one in (first, second)),
        rtol=0,
        atol=0,
    )
    torch.testing.assert_close(
        *(one.state()["edges"]["state"] for one in (first, second)), rtol=0, atol=0
    )


def test_the_exported_mean_trails_the_actor_and_moves_less():
    learner = Learner(tiny_environment())
    learner.iterate()
    assert torch.equal(learner.average.mlp[0].weight, learner.network.mlp[0].weight)
    learner.iteration, before = 100, learner.average.mlp[0].weight.clone()
    learner.iterate()
    mean, newest = (
        network.mlp[0].weight - before for network in (learner.average, learner.network)
    )
    assert (
        0 < mean.norm() < newest.norm() / 5
        and torch.cosine_similarity(mean.ravel(), newest.ravel(), 0) > 0.99
    )


def test_the_actor_learns_to_feel_edges_on_either_side():
    torch.manual_seed(0)
    environment = tiny_environment()
    views = environment.views
    network = Actor(environment.settings, GO2)
    trainer = EdgeTrainer(network, environment)
    steps = TensorDict({"critic": environment.reset().privileged.repeat(64, 1)}, [512])
    steps["actor"] = torch.randn(512, len(network.mirror_in))
    calves = steps["actor"][:, views.actor.columns["joint_velocity"]][:, 2::3]
    # Here a calf that is being folded is the sign of an edge.
    steps["critic"][:, views.critic.columns["ground_ahead"]] = 0.08 * (calves < -0.5)
    for turn in range(150):
        trainer.train(steps, turn / 150)
    felt = network.edges(network.normaliser(network.views(steps["actor"])))[:512] > 0
    assert (felt == (calves < -0.5)).float().mean() > 0.95


def test_resuming_keeps_the_settings_and_counts_only_new_steps_as_speed(output):
    main(words(output, 320, "reward.power=0.5"))
    began = time.monotonic()
    assert (
        main(["train", "policy", "-o", str(output), "--resume", "--steps", "352"]) == 0
    )
    assert saved(output)["iteration"] == 11
    assert Policy.load(output).contract.provenance["settings"]["reward.power"] == 0.5
    progress = RunFolder(output).read_progress()
    assert (
        progress["eta"] == 0
        and 32 / progress["steps_per_second"] < time.monotonic() - began
    )


@pytest.mark.long
def test_a_run_killed_while_it_saves_resumes_in_an_ascii_locale(output):
    params = output.parent / "mine.yaml"
    params.write_text(
        "trainer:\n  ros__parameters:\n    node.output: 15°.onnx  # on 15° slopes\n",
        encoding="utf-8",
    )
    dying = """
import os, sys
from legbridge.cli.main import main
replace, saves = os.replace, []
def die_at_the_third_save(source, target):
    saves.append(str(target).endswith("checkpoint.pt"))
    if sum(saves) == 3:
        os.kill(os.getpid(), 9)
    replace(source, target)
os.replace = die_at_the_third_save
main(sys.argv[1:])
"""
    output = output.with_name("plain.onnx")
    arguments = words(output, 10_000, "save_interval=0", "--params", params)
    environment = os.environ | {
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
    }
    assert (
        subprocess.run(
            [sys.executable, "-c", dying, *arguments], env=environment
        ).returncode
        == -signal.SIGKILL
    )
    assert "15°" in RunFolder(output).settings.read_text(encoding="utf-8")
    assert saved(output)["iteration"] == 2
    assert (
        main(["train", "policy", "-o", str(output), "--resume", "--steps", "96"]) == 0
    )
    assert saved(output)["iteration"] == 3


def test_a_failed_export_only_warns(output, monkeypatch, caplog):
    export, calls = run.export_bundle, []

    def fail_once(*arguments):
        calls.append(arguments)
        if len(calls) == 1:
            raise RuntimeError("unsupported operator")
        return export(*arguments)

    monkeypatch.setattr(run, "export_bundle", fail_once)
    assert main(words(output, 64, "save_interval=0")) == 0
    assert "not exported: unsupported operator" in caplog.text
    assert caplog.messages[-1].startswith(f"Wrote {output}.")
    assert Policy.load(output).contract.provenance["runs"][0]["steps"] == 64


def test_a_time_out_is_credited_with_the_value_of_its_final_state():
    learner = Learner(tiny_environment(episode__duration=0.1))
    learner.environment.reset()
    steps = [learner.environment.step(torch.ones(8, 12)) for _ in range(5)]
    assert steps[-1].timed_out.all() and not steps[-2].timed_out.any()
    with torch.no_grad():
        views = (
            steps[-1].final_privileged,
            steps[-1].percept.privileged,
            steps[-2].percept.privileged,
        )
        final, next_episode, before = (
            learner.ppo.critic.mlp(view)[:, 0] for view in views
        )
        scale = learner.credited(steps[-2]) / steps[-2].reward
        credit = (
            learner.credited(steps[-1]) - scale.nanmean() * steps[-1].reward
        ) / learner.ppo.gamma
    assert torch.allclose(credit, final, atol=1e-5)
    assert not torch.allclose(credit, next_episode, atol=1e-3) and not torch.allclose(
        credit, before, atol=1e-3
    )


def test_action_noise_stays_positive_whatever_its_parameter():
    learner = Learner(tiny_environment())
    learner.ppo.actor.distribution.log_std_param.data.fill_(-1e6)
    assert learner.iterate()["ppo/noise"] > 0.01


def test_fine_tuning_starts_from_the_bundles_weights(output):
    main(words(output, 96, "control.kp=41"))
    tuned = output.with_name("tuned.onnx")
    assert main(words(tuned, 128, "--fine-tune", output)) == 0
    before, after = (read_weights(one)["mlp.0.weight"] for one in (output, tuned))
    assert 0 < (after - before).norm() < 0.05 * before.norm()
    policy = Policy.load(tuned)
    assert policy.kp[0] == 41 and [
        run["steps"] for run in policy.contract.provenance["runs"]
    ] == [96, 128]


def test_a_fine_tune_with_a_longer_history_starts_by_ignoring_the_older_frames():
    policy = Policy.load("a1-trot")
    frames = policy.contract.history.length + 2
    settings = load_settings(
        overrides={"fine_tune": "a1-trot", "observation.history": frames}
    )
    actor = Actor(settings, policy.robot)
    actor.adopt(read_weights("a1-trot"))
    known = policy.contract.observation_size
    seen = torch.randn(1, known * frames // policy.contract.history.length)
    expected = policy.act(seen[0, :known].numpy())
    assert actor.eval()(seen)[0].detach().numpy() == pytest.approx(expected, abs=1e-4)


def test_the_critics_warm_up_takes_a_tenth_of_a_fine_tune_at_most():
    learner = Learner(tiny_environment(steps=20 * 32, ppo__critic_warm_up=100))
    weights = {k: v.clone() for k, v in learner.network.state_dict().items()}
    learner.start_from(weights)
    moved = []
    for _ in range(3):
        learner.iterate()
        moved.append(not learner.network.mlp[0].weight.equal(weights["mlp.0.weight"]))
    assert moved == [False, False, True]


def test_fine_tuning_explores_less_and_takes_smaller_steps():
    fresh, tuned = (Learner(tiny_environment(fine_tune=path)) for path in ("", "trot"))
    assert tuned.iterate()["ppo/noise"] < fresh.iterate()["ppo/noise"] / 2
    assert tuned.ppo.desired_kl < fresh.ppo.desired_kl / 2


def test_the_critic_keeps_learning_when_the_actor_hardly_does():
    learner = Learner(tiny_environment(ppo__kl=1e-4, ppo__learning_rate=1e-5))
    layers = [
        model.mlp.mlp[0].weight for model in (learner.ppo.actor, learner.ppo.critic)
    ]
    before = [layer.clone() for layer in layers]
    learner.iterate()
    actor, critic = (
        (layer - start).abs().mean() for layer, start in zip(layers, before)
    )
    assert critic > 5 * actor > 0


def test_starting_again_keeps_the_earlier_run(output):
    main(words(output, 64))
    main(words(output, 32))
    assert (
        load_checkpoint(output.with_suffix(".run.1") / "checkpoint.pt", "policy")[
            "learner"
        ]["steps"]
        == 64
    )


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_bad_input_is_refused_with_one_message(output, capsys):
    main(words(output, 32))
    assert main(words(output, 64, "control.kp=50", "--resume")) == 2
    assert "control.kp was 30.0" in capsys.readouterr().err
    assert main(words(output, 64, "num_env=4")) == 2
    assert "'num_envs'" in capsys.readouterr().err
    sprung = output.parent / "sprung"
    torch.save({"kind": Trap(str(sprung))}, RunFolder(output).checkpoint)
    assert main(words(output, 64, "--resume")) == 2
    assert (
        "not a readable checkpoint" in capsys.readouterr().err and not sprung.exists()
    )


@pytest.mark.long
def test_two_ranks_train_one_policy_under_torchrun(output):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    script = output.parent / "rank.py"
    script.write_text("""
import os, sys, torch
from legbridge.cli.main import main
from legbridge.train.policy.learner import Learner
iterate = Learner.iterate
def iterate_and_tell(self):
    figures = iterate(self)
    qpos = self.environment.physics.data("qpos")
    torch.save((self.network.state_dict(), qpos), os.environ["RANK"])
    return figures
Learner.iterate = iterate_and_tell
sys.exit(main(sys.argv[1:]))
""")
    launcher = [
        "-m",
        "torch.distributed.run",
        "--nproc-per-node=2",
        "--master-addr=127.0.0.1",
        f"--master-port={port}",
    ]
    environment = os.environ | {
        "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"
    }
    subprocess.run(
        [sys.executable, *launcher, script, *words(output, 192)],
        env=environment,
        cwd=output.parent,
        check=True,
    )
    (weights, robots), (other_weights, other_robots) = (
        torch.load(output.parent / rank) for rank in "01"
    )
    torch.testing.assert_close(weights, other_weights)
    assert not torch.allclose(robots, other_robots)
    assert (
        saved(output)["iteration"] == 3
        and Policy.load(output).contract.provenance["runs"][0]["processes"] == 2
    )


def test_soap_beats_adam_on_correlated_inputs():
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randn(200, 8, generator=generator) * 0.1 + torch.randn(
        200, 1, generator=generator
    )
    targets, losses = inputs @ torch.randn(8, 3, generator=generator), []
    for kind in (Soap, torch.optim.Adam):
        weights = torch.zeros(8, 3, requires_grad=True)
        optimizer = kind([weights], lr=0.02)
        for _ in range(200):
            optimizer.zero_grad()
            loss = (inputs @ weights - targets).square().mean()
            loss.backward()
            optimizer.step()
        losses.append(loss.item())
    assert losses[0] < losses[1] / 3
