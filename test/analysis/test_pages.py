import mujoco
import numpy as np
import pytest
from browser import opened

from legbridge.analysis.pages import Animation, Chart, Clock, Line, Mark, render_page
from legbridge.analysis.wording import Table
from legbridge.robot import Robot
from legbridge.robot.conventions import LINKS
from legbridge.sim.drawing import Drawing
from legbridge.sim.robot_model import build_spec

MARKUP = "</script><img src=x>'\""
TEMPLATE = """
{% extends "base.html" %}
{% import "parts.html" as parts %}
{% block main %}
<section>{{ parts.viewer(motion, clock) }}{{ parts.moment(1.5, clock) }}</section>
<section>{{ parts.charts(charts, clock) }}{{ parts.table(table) }}</section>
{% endblock %}
"""
UPRIGHT = [1.0, 0, 0, 0]
ON_ITS_BACK = [0.0, 1, 0, 0]


def test_an_hour_of_samples_is_thinned_but_keeps_a_spike_a_gap_and_the_view():
    time = np.arange(1_800_000) / 500
    values = np.sin(time)
    values[123_457] = 9
    values[900_001] = np.nan
    clock = Clock("run", 0, 3600, view=(3000, 3002))
    (line,) = Chart("", "", [Line("", time, values)]).data(clock)["lines"]
    assert len(line["time"]) < 2500
    assert line["time"][line["values"].index(9)] == 246.914
    assert line["values"].count(None) == 1
    assert sum(3000 <= moment < 3002 for moment in line["time"]) == 1000


def test_a_robot_with_no_position_rests_on_the_floor_and_bad_rows_are_left_out():
    robot = Robot.load("b2")
    q = np.tile(robot.standing_pose, (4, 1))
    q[1, 5] = np.nan
    quaternion = np.array([UPRIGHT, UPRIGHT, [0, 0, 0, 0], ON_ITS_BACK])
    data = Animation(Drawing.on_terrain(robot), np.arange(4.0), q, quaternion).data(
        Clock("run", 0, 3)
    )
    back = robot.trunk_centre[2] + robot.trunk_size[2] / 2
    heights = [frame[2] for frame in data["frames"]]
    assert data["time"] == [0, 3]
    assert heights == pytest.approx([robot.standing_height, back], abs=0.002)


def test_charts_and_replay_share_a_cursor_and_the_links_are_where_mujoco_has_them(
    tmp_path, monkeypatch
):
    robot = Robot.load("a1")
    time = np.linspace(0, 4, 201)
    q = robot.standing_pose + 0.1 * time[:, None] * np.linspace(-1, 1, 12)
    quaternion = np.tile([0.8, 0.2, 0.4, 0.4], (len(time), 1))
    position = np.outer(time, [0.5, 0.1, 0.2])
    (tmp_path / "sample_page").mkdir()
    (tmp_path / "sample_page/__init__.py").touch()
    (tmp_path / "sample_page/page.html").write_text(TEMPLATE)
    monkeypatch.syspath_prepend(tmp_path)
    text = render_page(
        "sample_page",
        "page.html",
        clock=Clock("run", 0, 4, cursor=3, marks=[Mark(2, MARKUP)]),
        motion=Animation(Drawing.on_terrain(robot), time, q, quaternion, position),
        charts=[
            Chart(MARKUP, "m", [Line(MARKUP, time, 2 * time)], {MARKUP: 7}),
            Chart("flat", "", [Line("", time, 0 * time), Line("", time[:0], time[:0])]),
        ],
        table=Table("", ["name"], [["good"], [MARKUP]], failing=[(1, 0)]),
    )
    (tmp_path / "page.html").write_text(text)

    with opened(tmp_path / "page.html") as page:
        reading = page.locator(".chart output").first
        assert not page.locator("img").count()
        assert page.locator("td.failing").inner_text() == MARKUP
        assert reading.inner_text() == "6.00"
        picture = page.evaluate("viewers[0].canvas.toDataURL()")
        page.locator(".moment").click()
        assert reading.inner_text() == "3.00"
        assert page.evaluate("viewers[0].canvas.toDataURL()") != picture

        plot = page.locator(".chart svg").first
        start = {"x": 200, "y": 50}
        plot.drag_to(plot, source_position=start, target_position={"x": 300, "y": 50})
        first, last = page.evaluate("clocks.get('run').view")
        assert 0.5 < first < last < 3
        assert "3 s" not in page.locator(".chart svg").last.text_content()
        plot.dblclick()
        assert page.evaluate("clocks.get('run').view") == [0, 4]
        poses = page.evaluate("viewers[0].linkPoses(viewers[0].frames.at(-1))")

    model = build_spec(robot).compile()
    data = mujoco.MjData(model)
    data.qpos = [*position[-1], *quaternion[-1], *q[-1]]
    mujoco.mj_kinematics(model, data)
    bodies = [data.body(name) for name in ("base", *LINKS)]
    expected = [[*body.xpos, *body.xquat] for body in bodies]
    np.testing.assert_allclose(poses, expected, atol=0.002)
