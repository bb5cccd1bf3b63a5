import shutil
import socket
from contextlib import nullcontext
from urllib.parse import urlsplit

import pytest

from legbridge.control.modes import Action
from legbridge.parameters import updated
from legbridge.robot import Robot
from legbridge.robot.appearance import shapes
from legbridge.sim.parameters import SimParameters
from legbridge.sim.simulated_robot import SimulatedRobot

pytest.importorskip("viser")
playwright = pytest.importorskip("playwright.sync_api")

# Shading in software takes minutes, so the page's draw calls are only counted.
COUNT_DRAWS = """
    window.draws = 0;
    for (const name of ["drawElements", "drawArrays", "drawElementsInstanced",
                        "drawArraysInstanced"])
        WebGL2RenderingContext.prototype[name] = () => { window.draws += 1 };
"""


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
            view.update((0.25, -0.5, 0), "walking")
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
