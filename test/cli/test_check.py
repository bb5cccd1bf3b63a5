import csv
import json
import re

import pytest
from browser import opened
from bundles import with_terms
from networks import bundle, contract
from shared_data import SHARED, needs_shared

from legbridge.analysis.check.axes import AXES
from legbridge.cli.main import main

BRIEF = "check:\n  ros__parameters:\n    axes: [gyro_bias]\n    combinations: 0\n"
TYPO = "check:\n  ros__parameters:\n    required:\n      psuh: 1\n"
HOSTILE = "<img src=x onerror=alert(1)>.onnx"
DARK_PIXELS = """canvas => canvas.getContext("2d")
    .getImageData(0, 0, canvas.width, canvas.height)
    .data.filter((value, i) => i % 4 == 0 && value < 60).length"""


def flags(paths):
    return [f"--{flag}={path}" for flag, path in paths.items()]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """It holds the outputs of the trot's default check, against a random network."""
    folder = tmp_path_factory.mktemp("check")
    (folder / HOSTILE).write_bytes(bundle(contract(action_scale=[5] * 12)))
    paths = {
        "against": folder / HOSTILE,
        "json": folder / "result.json",
        "report": folder / "report.html",
    }
    status = main(["check", "trot", *flags(paths)])
    (folder / "status").write_text(str(status))
    return folder


@pytest.fixture
def result(folder):
    return json.loads((folder / "result.json").read_text())


@pytest.mark.long
def test_the_shipped_policy_gets_a_go_and_a_random_network_does_not(folder, result):
    assert result["reasons"] == []
    assert result["verdict"] == "go"
    assert (folder / "status").read_text() == "0"
    assert result["margins"]["push"]["survived"] >= 1.5
    assert result["margins"]["delay"]["survived"] >= 0.02
    assert result["format_version"] == 1
    assert not result["uses_hardware_data"]
    assert "estimator_cost" in result["measures"]
    assert result["against"]["verdict"] == "no-go"
    assert not result["against"]["margins"]


@pytest.mark.long
def test_a_go_replaces_a_failed_trial(tmp_path, capsys):
    provenance = {"trial": {"by": "import", "failure": "falls"}}
    path = with_terms(tmp_path / "doubtful.onnx", provenance=provenance)
    (tmp_path / "brief.yaml").write_text(BRIEF)
    assert main(["check", path, f"--params={tmp_path / 'brief.yaml'}"]) == 0
    assert main(["inspect", path]) == 0
    assert "# It passed its check." in capsys.readouterr().out


@pytest.mark.long
def test_a_no_go_exits_with_1_and_a_seed_gives_one_result(folder, result, capsys):
    assert main(["check", str(folder / HOSTILE), "--json", "-"]) == 1
    again = json.loads(capsys.readouterr().out)
    # The comparison narrowed the ranges, but none of the course's commands.
    same = result["against"].keys() - {"command_ranges"}
    assert all(again[key] == result["against"][key] for key in same)


@pytest.mark.long
def test_the_report_works_offline_and_replays_the_robot(folder):
    with opened(folder / "report.html") as page:
        first, second = page.locator("h1").all_inner_texts()
        assert first == "GO trot on the robot go2"
        assert second.startswith(f"NO-GO {HOSTILE}")
        assert not page.locator("img").count()
        assert not re.search(r"\bnan\b|\de-\d+ ", page.locator("main").inner_text())
        assert page.locator("#margins .bar").count() == len(AXES)
        assert page.locator("#measured .chart").count() == 3 + 12 + 12
        assert page.locator("#measured .foot i").count() > 8

        at_first = page.locator("canvas").evaluate(DARK_PIXELS)
        assert at_first > 500
        page.locator("input").press("Home")
        assert page.locator("canvas").evaluate(DARK_PIXELS) not in (0, at_first)
        start = page.locator("input").input_value()
        page.get_by_role("button", name="Play").click()
        page.wait_for_function(f"() => viewers[0].clock.time > {start} + 0.05")
        later = page.evaluate("viewers[0].clock.whole[1] - 0.05")
        page.evaluate(f"viewers[0].clock.moveTo({later})")  # as a click on a time does
        page.wait_for_timeout(100)
        assert page.evaluate("viewers[0].clock.time") >= later

        page.set_viewport_size({"width": 360, "height": 700})
        assert page.locator("#margins .bar").first.bounding_box()["width"] > 200


@pytest.mark.long
def test_three_policies_are_compared_on_several_seeds_in_any_order(
    tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(tmp_path)
    for name, scale in (("=wild.onnx", 5), ("wilder.onnx", 8)):
        (tmp_path / name).write_bytes(bundle(contract(action_scale=[scale] * 12)))
    (tmp_path / "quick.yaml").write_text(BRIEF)

    def compare(seeds, first, *others):
        words = [
            f"--seeds={seeds}",
            "--params=quick.yaml",
            "--csv=rows.csv",
            "--report=r.html",
        ]
        status = main(["check", first, *(f"--against={one}" for one in others), *words])
        rows = csv.DictReader((tmp_path / "rows.csv").read_text().splitlines())
        return status, {(row["policy"], row["seed"]): row for row in rows}

    status, rows = compare(2, "trot", "wilder.onnx", "=wild.onnx")
    text = capsys.readouterr().out
    assert status == 0 and len(rows) == 6
    assert rows["./=wild.onnx", "1"]["verdict"] == "no-go"
    errors = [float(rows["trot", seed]["tracking_error"]) for seed in "01"]
    assert errors[0] != errors[1]
    assert f"{sum(errors) / 2:.3f} ± " in text and "all got the same" in text
    assert re.search(r"go +2/2 +0/2 ! +0/2 !", text)
    assert '<td class="failing">0/2</td>' in (tmp_path / "r.html").read_text()
    of_seed_0 = {key: row for key, row in rows.items() if key[1] == "0"}
    assert compare(1, "=wild.onnx", "wilder.onnx", "trot") == (1, of_seed_0)


@needs_shared
@pytest.mark.long
def test_another_model_a_recording_and_released_files_go_into_the_verdict(
    folder, capsys
):
    paths = {
        "log": SHARED / "logs/vicon/transparent-replay-position.npz",
        "model": SHARED / "go2/vendor.xml",
        "params": SHARED / "released/ec34ddc/check.yaml",
        "report": folder / "log.html",
        "json": folder / "log.json",
    }
    assert main(["check", str(folder / HOSTILE), *flags(paths)]) == 1
    for text in (capsys.readouterr().out, paths["report"].read_text()):
        for words in ("NO-GO", "RR_calf", "gyro, rad/s", "This verdict uses", "kp 36"):
            assert words in text
    gap = json.loads(paths["json"].read_text())["gap"]
    assert sum(gap["joints"]["q"]["gap"]) < 0.5 * sum(gap["joints"]["q"]["motion"])
    assert gap["measurements"][0]["name"] == "delay"
    assert gap["measurements"][0]["is_bound"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["missing.onnx"], "missing.onnx"),
        (["--against", "quick.yaml"], "not a readable ONNX"),
        (["--against", "up.onnx"], "cannot be compared"),
        (["trot", "--robot", "b2"], "is for the robot go2"),
        (["--model", "quick.yaml"], "MJCF"),
        (["--log", "missing.npz"], "missing.npz"),
        (["--kp", "20"], "add --log"),
        (["--seeds", "0"], "--seeds must be"),
        (["--params", "quick.yaml", "--csv", "quick.yaml"], "also uses"),
        (["--episodes", "0"], "episodes must be"),
        (["--params", "typo.yaml"], "required.push"),
        (["--params", "quick.yaml", "--json", "quick.yaml"], "also uses"),
        (["--report", "."], "folder"),
    ],
)
def test_bad_input_is_refused_before_any_episode(
    tmp_path, monkeypatch, capsys, words, message
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "quick.yaml").write_text(BRIEF)
    (tmp_path / "typo.yaml").write_text(TYPO)
    (tmp_path / "up.onnx").write_bytes(bundle(contract(purpose="get-up")))
    assert main(["check", *words]) == 2
    assert message in capsys.readouterr().err
    assert (tmp_path / "quick.yaml").read_text() == BRIEF
