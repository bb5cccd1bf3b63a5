"""The simulated robot, live in a browser, with controls. It is served on loopback."""

from __future__ import annotations

import contextlib
import html
import io
from collections import deque
from http import HTTPStatus
from typing import Any, Callable, Iterable, Sequence
from unittest.mock import patch
from urllib.parse import urlsplit

import numpy as np
import viser
import websockets.asyncio.server

from legbridge.control.limits import STILL, Velocity
from legbridge.control.modes import Action, Mode
from legbridge.parameters import flatten
from legbridge.robot.shapes import Shape
from legbridge.sim.drawing import Drawing
from legbridge.sim.plant import Plant
from legbridge.sim.simulated_robot import SimulatedRobot
from legbridge.sim.view_status import BridgeStatus

_HOST = "127.0.0.1"
_SLIDERS = (
    ("Forward, m/s", -1.0, 2.0),
    ("Left, m/s", -0.6, 0.6),
    ("Turn left, rad/s", -1.5, 1.5),
)
_BUTTONS = {
    "Stand": Action.STAND,
    "Walk": Action.WALK,
    "Lie down": Action.LIE_DOWN,
    "Reset": Action.RESET,
}
_FLAT = {
    "world.slope": 0.0,
    "world.step_height": 0.0,
    "world.stair_height": 0.0,
    "world.roughness": 0.0,
    "world.wave_height": 0.0,
}
_TERRAINS = {
    "Flat": _FLAT,
    "Stairs": {**_FLAT, "world.stair_height": 0.17},
    "Slope": {**_FLAT, "world.slope": 0.25},
    "Rough": {**_FLAT, "world.roughness": 0.06},
}
_TRACES = (
    {"label": "time, s"},
    {"label": "true vx", "stroke": "#a5d8ff", "width": 5},
    {"label": "estimated vx", "stroke": "#1864ab", "width": 1},
    {"label": "true vy", "stroke": "#ffd8a8", "width": 5},
    {"label": "estimated vy", "stroke": "#d9480f", "width": 1},
)
_HISTORY = 240  # samples
_PLOT_PERIOD = 0.2  # s
_ZERO_TIME = 0.3  # s
_MESSAGES = 5
_SETTLING_TIME = 0.6  # s in which the guards let go of a robot that is upright again
_FOLLOWING = 0.15  # share of its way to the robot that the scene goes at each update


def _own_pages_only() -> Any:
    """Any site that the user has open may connect to loopback, and viser obeys all.

    It has no setting for this, so the check goes into the server that it starts.
    """
    serve = websockets.asyncio.server.serve

    def serve_checked(*arguments: Any, process_request: Any, **options: Any) -> Any:
        def check(connection: Any, request: Any) -> Any:
            host = f"http://{request.headers.get('Host')}"
            # A site can also point its own name at loopback.
            is_local = urlsplit(host).hostname in (_HOST, "localhost")
            if is_local and request.headers.get("Origin", host) == host:
                return process_request(connection, request)
            return connection.respond(HTTPStatus.FORBIDDEN, "Open the printed address.")

        return serve(*arguments, process_request=check, **options)

    return patch.object(websockets.asyncio.server, "serve", serve_checked)


def _write(handle: Any, lines: Iterable[str], style: str) -> None:
    paragraphs = (f"<div>{html.escape(line)}</div>" for line in lines)
    content = f'<div style="padding:0 0.9em 0.6em;{style}">{"".join(paragraphs)}</div>'
    if handle.content != content:
        handle.content = content


class View:
    """The page's callbacks run on the server's threads, and only leave notes."""

    def __init__(self, simulated: SimulatedRobot, port: int = 8080) -> None:
        self._simulated = simulated
        # viser prints a banner even when it is told to be quiet.
        with contextlib.redirect_stdout(io.StringIO()), _own_pages_only():
            self._server = viser.ViserServer(_HOST, port, "legbridge", verbose=False)
        self.url = f"http://{_HOST}:{self._server.get_port()}"
        self.actions: deque[Action] = deque()
        """What the page asks for, for the caller to take. So are the next two."""
        self.slots: deque[int] = deque()
        self.terrains: deque[dict[str, float]] = deque()
        self.command: Velocity | None = None
        """The sliders' velocity, or None once they rest, so that others can drive."""
        self._chores: deque[Callable[[], None]] = deque()
        self._history: deque[tuple[float, ...]] = deque(maxlen=_HISTORY)
        self._messages: deque[str] = deque(maxlen=_MESSAGES)
        self._status = BridgeStatus()
        self._reset_at = np.inf
        self._plotted_at = -np.inf
        self._driven_at = -np.inf
        self._centre = simulated.plant.position
        self._drawing = Drawing.of(simulated.plant)
        self._drawn: Plant | None = None
        self._ground: list[Any] = []
        self._slot_buttons: Any = None
        self._build_scene()
        self._build_panel()

    def update(
        self,
        estimated_velocity: Sequence[float] | np.ndarray | None,
        status: BridgeStatus,
    ) -> None:
        """Call about 30 times a second, from the thread that steps the robot."""
        while self._chores:
            self._chores.popleft()()
        plant = self._simulated.plant
        time = self._simulated.time
        self._follow(status, time)
        vx, vy, wz = (float(slider.value) for slider in self._sliders)
        if (vx, vy, wz) != STILL:
            self._driven_at = time
        self.command = (vx, vy, wz) if time - self._driven_at < _ZERO_TIME else None
        true = plant.velocity
        estimated = STILL if estimated_velocity is None else estimated_velocity
        self._history.append((time, true[0], estimated[0], true[1], estimated[1]))
        if not self._server.get_clients():
            self._zero_sliders()  # closing the last page stops the robot
            return
        if plant is not self._drawn:
            self._draw_ground(plant)
        self._move_robot(plant)
        if time - self._plotted_at >= _PLOT_PERIOD:
            self._plotted_at = time
            self._mode.value = status.mode
            _write(
                self._explanation, [status.explanation(plant.fallen)], "font-weight:600"
            )
            _write(self._log, self._messages, "font-size:0.8em")
            self._true.value = f"{true[0]:+.2f}  {true[1]:+.2f}"
            self._estimated.value = f"{estimated[0]:+.2f}  {estimated[1]:+.2f}"
            self._plot.data = tuple(np.array(self._history).T)

    def _follow(self, status: BridgeStatus, time: float) -> None:
        """No walk goes on by itself, and a robot that is put back is not latched."""
        if self._status.mode == Mode.WALKING.value != status.mode:
            self._zero_sliders()
        self._status = status
        if time >= self._reset_at:
            self._reset_at = np.inf
            if status.mode == Mode.DAMPING.value:
                self.actions.append(Action.RESET)

    def show_message(self, text: str) -> None:
        """A line of the bridge's log, such as a refusal or a limit that has acted."""
        self._messages.appendleft(text.partition("\n")[0])

    def show_policies(self, names: Sequence[str]) -> None:
        if self._slot_buttons:
            self._slot_buttons.remove()
        self._slot_buttons = None
        if len(names) > 1:
            labels = [f"{slot} {name}" for slot, name in enumerate(names)]
            order = self._policy.order + 0.01
            buttons = self._server.gui.add_button_group("Switch", labels, order=order)
            buttons.on_click(lambda _: self.slots.append(labels.index(buttons.value)))
            self._slot_buttons = buttons

    def show_active_policy(self, name: str) -> None:
        self._policy.value = name

    def close(self) -> None:
        with contextlib.redirect_stdout(io.StringIO()), _own_pages_only():
            self._server.stop()

    def _move_robot(self, plant: Plant) -> None:
        poses = self._drawing.link_poses(plant.position, plant.quaternion, plant.q)
        # The world slides under a fixed camera, which the user is then free to orbit.
        self._centre += _FOLLOWING * (plant.position - self._centre)
        with self._server.atomic():
            self._world.position = -self._centre
            for link, frame in self._frames.items():
                frame.position, frame.wxyz = poses[link]

    def _build_scene(self) -> None:
        scene = self._server.scene
        robot = self._simulated.robot
        camera = self._server.initial_camera
        # From behind and to the right, so that the ground ahead is in view.
        camera.position = robot.scale.length * np.array([-0.65, -0.75, 0.35])
        camera.look_at = robot.scale.length * np.array([0.25, 0.0, -0.05])
        self._world = scene.add_frame("/world", show_axes=False)
        self._floor = scene.add_frame("/world/floor", show_axes=False)
        scene.add_grid(
            "/world/floor/grid",
            200,
            200,
            cell_size=0.25,
            section_size=1.0,
            shadow_opacity=0.25,
        )
        self._frames = {}
        for link, looks in self._drawing.links.items():
            self._frames[link] = scene.add_frame(f"/world/{link}", show_axes=False)
            for index, shape in enumerate(looks):
                self._add(f"/world/{link}/{index}", shape)

    def _draw_ground(self, plant: Plant) -> None:
        self._drawn = plant
        for handle in self._ground:
            handle.remove()
        drawing = Drawing.of(plant)
        self._floor.wxyz = drawing.floor
        self._ground = [
            self._add(f"/world/floor/shape_{index}", shape)
            for index, shape in enumerate(drawing.scenery)
        ]
        values = flatten(self._simulated.parameters)
        names = (
            name for name, own in _TERRAINS.items() if own.items() <= values.items()
        )
        self._terrain.value = next(names, "As in your parameters")

    def _add(self, name: str, shape: Shape) -> Any:
        scene = self._server.scene
        radius = shape.size[0] / 2
        pose = {
            "color": shape.colour,
            "position": shape.position,
            "wxyz": shape.quaternion,
        }
        if shape.kind == "box":
            return scene.add_box(name, dimensions=tuple(shape.size), **pose)
        if shape.kind == "cylinder":
            return scene.add_cylinder(name, radius=radius, height=shape.size[2], **pose)
        return scene.add_icosphere(name, radius=radius, **pose)

    def _build_panel(self) -> None:
        gui = self._server.gui
        gui.configure_theme(
            control_width="large", show_logo=False, show_share_button=False
        )
        gui.main_panel.dock_right()
        self._mode = gui.add_text("Mode", "", disabled=True)
        self._explanation = gui.add_html("")
        actions = gui.add_button_group("Action", tuple(_BUTTONS))
        actions.on_click(lambda _: self.actions.append(_BUTTONS[actions.value]))
        gui.add_button("Emergency stop", color="red").on_click(self._stop)
        self._policy = gui.add_text("Policy", "", disabled=True)
        self._sliders = [
            gui.add_slider(label, low, high, 0.05, 0.0) for label, low, high in _SLIDERS
        ]
        gui.add_button("Zero the sliders", color="gray").on_click(self._zero_sliders)
        self._kick = gui.add_slider("Push left, m/s", -4.0, 4.0, 0.25, 1.0)
        gui.add_button("Push").on_click(lambda _: self._chores.append(self._push))
        self._terrain = gui.add_text("Ground", "", disabled=True)
        ground = gui.add_button_group("Change to", tuple(_TERRAINS))
        ground.on_click(lambda _: self.terrains.append(_TERRAINS[ground.value]))
        back = gui.add_button("Put the robot back", color="gray")
        back.on_click(lambda _: self._chores.append(self._put_back))
        self._log = gui.add_html("")
        self._true = gui.add_text("True vx, vy", "", disabled=True)
        self._estimated = gui.add_text("Estimated", "", disabled=True)
        empty = tuple(np.zeros((len(_TRACES), 1)))
        self._plot = gui.add_uplot(
            empty, _TRACES, scales={"x": {"time": False}}, aspect=1.7
        )

    def _push(self) -> None:
        self._simulated.plant.push((0.0, float(self._kick.value), 0.0))

    def _put_back(self) -> None:
        self._simulated.reset()
        self._zero_sliders()
        self._reset_at = self._simulated.time + _SETTLING_TIME

    def _stop(self, _: Any) -> None:
        self.actions.append(Action.STOP)
        self._zero_sliders()

    def _zero_sliders(self, _: Any = None) -> None:
        for slider in self._sliders:
            slider.value = 0.0
