import shutil
import socket
from contextlib import nullcontext
from urllib.parse import urlsplit

import pytest

from legbridge import Simulation
from legbridge.control.modes import Action
from legbridge.parameters import updated
from legbridge.robot import Robot
from legbridge.robot.appearance import shapes
from legbridge.sim.parameters import SimParameters
from legbridge.sim.simulated_robot import SimulatedRobot
from legbridge.sim.view_status import SILENT, BridgeStatus

pytest.importorskip("viser")
playwright = pytest.importorskip("playwright.sync_api")

# Shading in software takes minutes, so the page's draw calls are only counted.
COUNT_DRAWS = """
    window.draws = 0;
    for (const name of ["drawElements", "drawArrays", "drawElementsInstanced",
                        "drawArraysInstanced"])
        WebGL2RenderingContext.prototype[name] = () => { window.draws += 1 };
"""
FLOOR_TILT = """() => {
    const turn = window.__viserMutable.nodeRefFromName["/world/floor"].quaternion;
    return Math.hypot(turn.x, turn.y);
}"""


@pytest.mark.skipif(not shutil.which("chromium"), reason="Chromium is not installed")
def test_the_page_shows_the_robot_and_drives_pushes_and_stops_it():
    from legbridge.sim.view import View

    robot = SimulatedRobot(
        Robot.load(),
        updated(SimParameters(), {"builtin.start": "held", "world.step_height": 0.05}),
    )
    view, errors, fetched = View(robot, 18080), [], []

    def until(condition):
        for _ in range(600):
            view.update((0.25, -0.5, 0), BridgeStatus("walking"))
            if condition():
                return
            page.wait_for_timeout(100)
        pytest.fail("the page did not respond")

    def shown():
        return page.locator("input").evaluate_all(
            "inputs => inputs.map(input => input.value)"
        )

    try:
        with playwright.sync_playwright() as driver:
            browser = driver.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(
                viewport={"width": 820, "height": 600}, device_scale_factor=0.25
            )
            page.add_init_script(COUNT_DRAWS)
            page.set_default_timeout(90_000)
            page.on("pageerror", lambda error: errors.append(error))
            page.on("request", lambda request: fetched.append(request.url))
            page.goto(view.url)
            until(lambda: "+0.25  -0.50" in shown())
            assert "walking" in shown() and view.command is None
            until(
                lambda: (
                    page.evaluate("window.draws")
                    > sum(map(len, shapes(Robot.load()).values()))
                )
            )

            page.get_by_role("slider").first.press("End")
            until(lambda: view.command == (2, 0, 0))
            effects = {
                "Walk": lambda: view.actions,
                "Push": lambda: robot.plant.velocity[1] == 1,
                "Emergency stop": lambda: (
                    len(view.actions) == 2 and view.command == (0, 0, 0)
                ),
            }
            for name, effect in effects.items():
                page.wait_for_timeout(
                    300
                )  # the page drops some of the clicks that follow each other closely
                page.get_by_role("button", name=name).dispatch_event("click")
                until(effect)
            assert set(view.actions) == {Action.WALK, Action.STOP}
            browser.close()
    finally:
        view.close()
    assert not errors and view.url.startswith("http://127.0.0.1:")
    assert all(url.startswith((view.url, "blob:", "data:")) for url in fetched)


@pytest.mark.parametrize(
    ("host", "origin", "is_obeyed"),
    [
        ("127.0.0.1", "127.0.0.1", True),
        ("localhost", "localhost", True),
        ("127.0.0.1", "elsewhere.invalid", False),
        ("rebound.invalid", "rebound.invalid", False),
    ],
)
def test_only_the_views_own_page_may_connect(host, origin, is_obeyed):
    from websockets.exceptions import InvalidStatus
    from websockets.sync.client import connect

    from legbridge.sim.view import View

    view = View(SimulatedRobot(Robot.load()), 18080)
    port = urlsplit(view.url).port
    outcome = nullcontext() if is_obeyed else pytest.raises(InvalidStatus, match="403")
    try:
        with socket.create_connection(("127.0.0.1", port)) as sock, outcome:
            options = {
                "origin": f"http://{origin}:{port}",
                "subprotocols": ["viser-v0"],
            }
            connect(f"ws://{host}:{port}", sock=sock, **options).close()
    finally:
        view.close()


class Session:
    """A page on a simulation. It joins the two as the simulator's node does."""

    def __init__(self, page, sim, view):
        self.page, self.sim, self.view = page, sim, view
        self.is_heard = True
        self._shown = 0

    def run(self, seconds):
        sim, view = self.sim, self.view
        for _ in range(round(seconds / 0.04)):
            diagnosis = sim.diagnostics["controller"].message
            mode = sim.mode.value if self.is_heard else SILENT
            view.update(sim.estimate.velocity, BridgeStatus.of(mode, diagnosis))
            sim.command = view.command
            while view.actions:
                sim.act(view.actions.popleft())
            while view.terrains:
                world = view.terrains.popleft()
                sim.set_world(**{key[6:]: value for key, value in world.items()})
            sim.run(0.04)
            for event in sim.events[self._shown :]:
                view.show_message(f"{event.name}: {event.message}")
            self._shown = len(sim.events)

    def until(self, condition):
        for _ in range(150):
            self.run(0.2)
            if condition():
                return
            self.page.wait_for_timeout(100)
        pytest.fail(f"the page shows: {self.text()}")

    def press(self, name, effect):
        self.page.wait_for_timeout(300)  # the page drops a click that follows closely
        self.page.get_by_role("button", name=name, exact=True).dispatch_event("click")
        self.until(effect)

    def text(self):
        fields = self.page.locator("input").evaluate_all("all => all.map(x => x.value)")
        return "\n".join([self.page.locator("body").inner_text(), *fields])

    def shows(self, words):
        return lambda: words in self.text()

    def reaches(self, mode):
        return lambda: self.sim.mode == mode


@pytest.fixture
def session():
    from legbridge.sim.view import View

    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    sim = Simulation(parameters={"get_up_policy": "get-up", "fallback_policy": ""})
    view = View(sim.simulated, 18080)
    try:
        with playwright.sync_playwright() as driver:
            browser = driver.chromium.launch(executable_path=chromium)
            size = {"width": 820, "height": 900}
            page = browser.new_page(viewport=size, device_scale_factor=0.25)
            page.add_init_script(COUNT_DRAWS)
            page.set_default_timeout(90_000)
            page.goto(view.url)
            session = Session(page, sim, view)
            session.until(session.shows("Press Stand."))
            yield session
            browser.close()
    finally:
        view.close()


@pytest.mark.long
def test_the_page_explains_a_refusal_a_fall_and_a_silent_bridge(session):
    sim = session.sim
    session.press("Walk", session.shows("walk refused: the robot must stand first"))
    session.press("Stand", session.shows("Press Walk"))
    session.press("Walk", session.reaches("walking"))
    session.page.get_by_role("slider").nth(1).press("End")
    session.until(lambda: session.view.command == (0, 0.6, 0))

    sim.plant.place(sim.robot.standing_pose, roll=2.0)
    session.until(session.shows("The robot is down. tilt: the trunk leans"))
    assert "Press Reset and then Stand" in session.text()
    assert not any(session.view.command or ())
    session.press("Put the robot back", session.reaches("ready"))

    session.press("Stand", session.reaches("standing"))
    session.press("Walk", session.shows("Move the sliders"))
    session.run(2.0)
    assert abs(sim.true_velocity).max() < 0.15
    session.is_heard = False
    session.until(session.shows("The bridge is silent"))
    assert "walking" not in session.text().splitlines()


@pytest.mark.long
def test_reset_and_stand_bring_a_robot_up_that_a_hard_push_has_felled(session):
    session.press("Stand", session.reaches("standing"))
    session.page.get_by_role("slider").nth(3).press("End")
    session.press("Push", session.reaches("damping"))
    session.run(2.0)
    session.press("Reset", session.reaches("ready"))
    session.press("Stand", session.reaches("standing"))
    assert session.sim.plant.tilt < 0.1


@pytest.mark.long
def test_the_page_names_the_ground_and_draws_it_level_again_after_a_slope(session):
    def floor_tilt():
        return session.page.evaluate(FLOOR_TILT)

    session.press("Slope", lambda: floor_tilt() > 0.1)
    session.press("Stairs", lambda: floor_tilt() < 1e-6)
    session.until(lambda: session.text().splitlines().count("Stairs") == 2)
