"""Checkpoints that skrl, rl_games, Stable-Baselines3 and Brax wrote themselves."""

import json
import os
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch

from legbridge.errors import InputError
from legbridge.importers.policies.untrusted import LARGEST_WEIGHTS

SAMPLES = Path(__file__).parent / "checkpoints/others"
ACTIONS = json.loads((SAMPLES / "actions.json").read_text())["actions"]
INPUTS = 6 * np.sin(np.arange(4 * 45) * 0.7).reshape(4, 1, 45)
PRESET = "--preset genesis"


@pytest.fixture
def copy(tmp_path):
    return lambda name: shutil.copytree(SAMPLES / name, tmp_path / "run")


@pytest.mark.parametrize("name", ACTIONS)
def test_a_checkpoint_acts_as_it_does_in_its_own_trainer(import_with, name):
    network = import_with(f"{SAMPLES / name} {PRESET}").actor.network()
    actions = np.concatenate([network.step(values) for values in INPUTS])
    assert actions == pytest.approx(np.array(ACTIONS[name]), abs=2e-4)


def test_a_missing_normaliser_is_pointed_out(import_with):
    without = import_with(f"{SAMPLES / 'sb3-ppo'} {PRESET}")
    assert "no VecNormalize file" in without.warnings[0]
    beside = import_with(f"{SAMPLES / 'sb3-ppo-normalised'} {PRESET}")
    assert "VecNormalize" not in "".join(beside.warnings)


def test_weights_that_would_be_lost_are_refused(copy, import_with):
    path = copy("skrl-shared") / "checkpoints/agent_100.pt"
    saved = torch.load(path, weights_only=True)
    saved["policy"]["lstm.weight_ih_l0"] = torch.ones(8, 45)
    torch.save(saved, path)
    with pytest.raises(InputError, match=r"more than a plain network .*lstm"):
        import_with(f"run {PRESET}")


def test_stable_baselines_pickles_run_no_code(copy, write, import_with, tmp_path):
    class Payload:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    copy("sb3-ppo")
    write({"run/vec_normalize.pkl": Payload()})
    with pytest.raises(InputError, match=r"vec_normalize\.pkl: norm_obs is missing"):
        import_with(f"run {PRESET}")
    assert not (tmp_path / "ran").exists()


def test_an_archive_with_a_damaged_member_is_refused(import_with, tmp_path):
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        archive.writestr("data", "{")
        archive.writestr("policy.pth", "")
    with pytest.raises(InputError, match=r"model\.zip: damaged"):
        import_with(f"model.zip {PRESET}")


@pytest.mark.parametrize("damage", ["link", "large", "missing"])
def test_an_unsound_orbax_folder_is_refused(copy, import_with, tmp_path, damage):
    folder = next((copy("brax") / "checkpoints").iterdir())
    if damage == "link":
        (folder / "d/outside").symlink_to(tmp_path)
    elif damage == "large":
        with open(folder / "d/large", "wb") as stream:
            stream.truncate(LARGEST_WEIGHTS)
    else:
        shutil.rmtree(folder / "d")
    words = {"link": "is a link", "large": "256 MB", "missing": "damaged"}[damage]
    with pytest.raises(InputError, match=words):
        import_with(f"run {PRESET}")
