import re

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from walks import walk

from legbridge.analysis.logs.align import align
from legbridge.analysis.logs.samples import Reference
from legbridge.errors import InputError

STRIDE = 10
WORLD = Rotation.from_euler("z", 2.0)
MARKER = Rotation.from_euler("yz", [0.13, 1.57])
ORIGIN = np.array([0.23, -0.03, 0.1])


def aligned(frame="unknown", delay=0.0, rows=slice(None, None, 3), **fields):
    samples = walk().samples(STRIDE)
    time = np.arange(len(walk().states)) * 0.002 + delay
    samples.reference = Reference("/source", frame, time, **fields).take(rows)
    noise = np.random.default_rng(0).normal(0, 0.02, (len(samples), 3))
    return align(samples, 0.93 * walk().velocity[::STRIDE] + noise)


def error(alignment):
    differences = alignment.velocity - walk().velocity[::STRIDE]
    return np.sqrt(np.nanmean(np.square(differences)))


def base():
    return Rotation.from_quat(walk().quaternion, scalar_first=True)


@pytest.mark.parametrize("frame", ["base", "unknown"])
def test_a_true_reference_is_left_alone(frame):
    result = aligned(frame, velocity=walk().velocity)
    assert result.description == "/source, velocity in body axes, on time"
    assert error(result) < 0.003


@pytest.mark.parametrize("delay", [0.047, -0.6])
def test_world_axes_and_a_delay_are_found(delay):
    result = aligned(delay=delay, velocity=(WORLD * base()).apply(walk().velocity))
    milliseconds, side = re.search(
        r"world axes.* (\d+) ms (late|early)", result.description
    ).groups()
    assert int(milliseconds) * (1 if side == "late" else -1) == pytest.approx(
        1000 * delay, abs=4
    )
    assert error(result) < 0.01


def test_a_marker_that_is_turned_and_off_centre_is_found_from_poses_alone():
    position = WORLD.apply(walk().position + base().apply(ORIGIN))
    quaternion = (WORLD * base() * MARKER).as_quat(scalar_first=True)
    result = aligned(delay=0.02, position=position, quaternion=quaternion)
    origin = np.array(
        re.search(r"origin at \((.*)\)", result.description)[1].split(", "), float
    )
    np.testing.assert_allclose(origin[:2], ORIGIN[:2], atol=0.03)
    # Height shows only through roll and pitch, of which a steady trot has little.
    assert origin[2] == pytest.approx(ORIGIN[2], abs=0.06)
    assert error(result) < 0.025
    found = Rotation.from_quat(result.quaternion[5:-5], scalar_first=True)
    expected = (WORLD * base())[::STRIDE][5:-5]
    assert (found.inv() * expected).magnitude().max() < 0.06


def test_a_dropout_is_not_bridged():
    velocity = aligned(rows=np.r_[:2000, 2500:5000], velocity=walk().velocity).velocity
    assert np.isnan(velocity[201:249]).all() and np.isfinite(velocity[:199]).all()


@pytest.mark.parametrize("factor", [0, 1000])
def test_a_reference_of_something_else_is_refused(factor):
    with pytest.raises(InputError, match="however it is read"):
        aligned(velocity=walk().velocity * factor)


def test_a_few_rows_are_refused():
    with pytest.raises(InputError, match="only 5"):
        aligned(rows=slice(5), velocity=walk().velocity)
