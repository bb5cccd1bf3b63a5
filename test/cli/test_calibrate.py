import numpy as np
import pytest
from shared_data import SHARED, needs_shared
from walks import planar_error, velocities, walk

from legbridge import Estimator, LegbridgeError
from legbridge.analysis.logs.samples import SENSORS
from legbridge.cli.main import main
from legbridge.rotations import rotation_matrix
from legbridge.train.estimator import calibration

STRIDE = 10


@pytest.fixture
def calibrate(tmp_path, monkeypatch):
    monkeypatch.setattr(calibration, "UPDATES", 20)

    def run(rows=slice(None), output="new.onnx", flags=(), **columns):
        samples = walk().samples(STRIDE)
        columns = {
            "t": samples.time,
            **{key: getattr(samples, name) for name, key in SENSORS.items()},
            **columns,
        }
        np.savez(
            tmp_path / "log.npz",
            **{key: values[rows] for key, values in columns.items()},
        )
        return main(
            [
                "calibrate",
                str(tmp_path / "log.npz"),
                "-o",
                str(tmp_path / output),
                *flags,
            ]
        )

    return run


def test_it_learns_a_scale_from_a_late_reference_in_world_axes(calibrate, tmp_path):
    states = walk().states[::STRIDE]
    truth = 1.15 * walk().velocity[::STRIDE]
    rotations = rotation_matrix(walk().quaternion[::STRIDE])
    in_world = np.einsum("nij,nj->ni", rotations, truth)

    assert calibrate(base_lin_vel_world=np.roll(in_world, 4, axis=0)) == 0

    calibrated = Estimator.load(tmp_path / "new.onnx")
    before = planar_error(velocities(Estimator.load(), states), truth)
    assert planar_error(velocities(calibrated, states), truth) < 0.7 * before
    with pytest.raises(LegbridgeError, match="is for the robot go2, not b2"):
        Estimator.load(tmp_path / "new.onnx", "b2")


def test_a_result_that_is_no_better_is_not_written(
    calibrate, tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr(calibration, "UPDATES", 3)
    (tmp_path / "new.onnx").write_text("kept")
    own = velocities(Estimator.load(), walk().states[::STRIDE])
    assert calibrate(base_lin_vel_body=own) == 1
    assert "nothing was written" in capsys.readouterr().out
    assert (tmp_path / "new.onnx").read_text() == "kept"


@needs_shared
def test_a_file_of_version_1_still_calibrates(calibrate, tmp_path):
    older = SHARED / "released" / "ec34ddc" / "estimator.onnx"
    truth = 1.15 * walk().velocity[::STRIDE]
    assert calibrate(flags=["--estimator", str(older)], base_lin_vel_body=truth) == 0
    assert Estimator.load(tmp_path / "new.onnx").made_for.name == "go2"


def test_a_recording_without_a_reference_is_refused(calibrate, capsys):
    assert calibrate() == 2
    assert "log.npz: the recording has no reference" in capsys.readouterr().err


def test_a_short_recording_is_refused(calibrate, capsys):
    assert calibrate(slice(150), base_lin_vel_body=walk().velocity[::STRIDE]) == 2
    assert "record half a minute" in capsys.readouterr().err


def test_the_recording_is_never_overwritten(calibrate, capsys):
    assert calibrate(output="log.npz") == 2
    assert "this command also uses" in capsys.readouterr().err
