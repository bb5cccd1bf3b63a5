"""A bridge and its watchdog, on a robot with no physics whose bytes a test can bend."""

import dataclasses

import numpy as np

from legbridge.control.loading import LoadedModels
from legbridge.control.modes import Action, Mode
from legbridge.control.parameters import BridgeParameters
from legbridge.control.slots import Slot
from legbridge.control.watchdog import Watchdog, WatchdogParameters
from legbridge.drivers.registry import create_bridge, create_driver
from legbridge.drivers.unitree.lowcmd import decode_lowcmd, encode_lowcmd
from legbridge.drivers.unitree.lowstate import Remote, Report, encode_lowstate
from legbridge.drivers.unitree.services import decode_request, encode_response
from legbridge.parameters import updated
from legbridge.policy.contract import Contract
from legbridge.policy.terms import Term
from legbridge.robot import Robot
from legbridge.sim.firmware.builtin import BuiltinController
from legbridge.sim.parameters import BuiltinParameters
from legbridge.state import Estimate, MotorCommand, RobotState

GO2 = Robot.load()
STIFF = encode_lowcmd(MotorCommand(GO2.standing_pose, np.full(12, 40.0), np.ones(12)))
CONTRACT = Contract(
    period=0.02,
    joints=GO2.joint_names,
    default_pose=tuple(GO2.standing_pose),
    kp=(25.0,) * 12,
    kd=(0.5,) * 12,
    action_scale=(0.25,) * 12,
    observation=(Term("base_velocity"),),
    command_ranges=((-0.8, 2.0), (-0.5, 0.5), (-1.0, 1.0)),
)


class ScriptedPolicy:
    """Asks for its default pose plus `offset`, and keeps what it was given."""

    period = 0.02
    sha256 = "0" * 64
    robot = GO2
    hangs = False
    warm_up_steps = 5
    observation = np.zeros(3)
    action = np.zeros(12)

    def __init__(self, pose=(0.1, 0.9, -1.7), name="scripted", kp=25.0, **contract):
        self.name = name
        self.contract = dataclasses.replace(CONTRACT, **contract)
        self.purpose = self.contract.purpose
        self.command_ranges = self.contract.command_ranges
        self.uses_estimate = self.contract.uses_estimate
        self.default_pose = np.array(pose * 4)
        self.kp = np.full(12, kp)
        self.offset = 0.1
        self.commands = []
        self.followed = []
        self.velocity = None
        self.inputs = {}

    def reset(self):
        pass

    def follow(self, targets):
        self.followed.append(targets)

    def step(self, state, velocity, command, **inputs):
        self.commands.append(command)
        self.velocity = velocity
        self.inputs = inputs
        return MotorCommand(self.default_pose + self.offset, self.kp, np.full(12, 0.5))


class ScriptedEstimator:
    def __init__(self):
        # No foot bears load, since the bench has no ground.
        self.estimate = Estimate(np.zeros(3), np.full(3, 0.02), np.zeros(4), 0.3)
        self.times = []

    def reset(self):
        pass

    def update(self, state):
        self.times.append(state.time)
        return self.estimate


def is_damping(command):
    return (
        not (command.kp.any() or command.dq.any() or command.tau.any())
        and (command.kd > 0).all()
    )


class Bench:
    """Joints drift towards stiff targets. The attributes in `heal` are its faults."""

    def __init__(
        self, changes=None, dt=0.005, policies=None, get_up=None, terms=None, **builtin
    ):
        policies = policies or [ScriptedPolicy()]
        self.policy = policies[0]
        self.estimator = ScriptedEstimator()
        slots = [Slot(policy) for policy in policies]
        self._models = LoadedModels(GO2, slots, self.estimator, get_up, terms or {})
        self.bridge = create_bridge(
            updated(BridgeParameters(), changes or {}), self._models, 7
        )
        self.watchdog = Watchdog(WatchdogParameters(), create_driver)
        self.builtin = BuiltinController(GO2, BuiltinParameters(**builtin))
        self.dt, self.now, self.tick = dt, 100.0, 5000.0
        self.q = np.array(
            GO2.standing_pose
            if builtin.get("start") in ("standing", "held")
            else GO2.folded_pose
        )
        self.sent, self.rescued, self.requests = [], [], []
        """(time, LowCmd) of bridge and watchdog, and (service, api_id, parameter)."""
        self._events, self._statuses = [], []
        self._rng = np.random.default_rng(0)
        self.heal()
        self.run(max(0.02, 2 * dt))

    def restart_bridge(self):
        self.bridge = create_bridge(self.bridge.parameters, self._models, 8)

    def heal(self):
        # Faults.
        self.sensors, self.health, self.cmd_vel = {}, Report(), None
        self.remote = Remote()
        self.tamper, self.answer = (
            (lambda data: data),
            (lambda service, response: response),
        )
        self.reports_torque = False
        self.tick_rate, self.rival, self.paused, self.watched = 1000, None, False, True

    def step(self):
        self.now += self.dt
        self.tick += self.tick_rate * self.dt
        if not self.paused:
            self._step_bridge()
        output = self.watchdog.step(self.now) if self.watched else None
        self._statuses += output.statuses if output else ()
        while self._statuses and not self.paused:
            self.bridge.on_watchdog(self._statuses.pop(0))
        for _, command in output.commands if output else ():
            self.rescued.append((self.now, decode_lowcmd(command)))
            self.bridge.on_command("lowcmd", command, self.now)

    def _step_bridge(self):
        bridge, now = self.bridge, self.now
        own = self.builtin.command(now)
        if own:
            bridge.on_report("sportmodestate", b"", now)
            self._follow(own)
            bridge.on_command("lowcmd", encode_lowcmd(own), now)
        if self.rival:
            bridge.on_command("lowcmd", self.rival, now)
        still = {
            "q": self.q,
            "dq": np.zeros(12),
            "tau": np.zeros(12),
            "quaternion": (1, 0, 0, 0),
            "gyro": self._rng.normal(0, 0.01, 3),
            "accel": self._rng.normal((0, 0, 9.8), 0.06),
        }
        state = RobotState(now, **{**still, **self.sensors})
        state.dq = state.dq * self._rng.normal(1, 1e-4, 12)
        if self.reports_torque and self.sent:
            state.tau = self.last.kp * (self.last.q - state.q)
        self.data = self.tamper(
            encode_lowstate(state, int(self.tick), self.health, self.remote)
        )
        if self.cmd_vel is not None:
            bridge.on_cmd_vel(self.cmd_vel, now)
        for topic, data in self.publish([] if self.data is None else [self.data]):
            if topic == "lowcmd":
                self.sent.append((now, decode_lowcmd(data)))
                self._follow(self.last)
                bridge.on_command(topic, data, now)
            else:
                self._serve(topic.split("/")[1], data)

    def publish(self, states):
        """Step the bridge with these LowStates, and return what it publishes."""
        output = self.bridge.step(self.now, [("lowstate", data) for data in states])
        self._events += output.events
        for text in output.heartbeats if self.watched else ():
            self.watchdog.on_heartbeat(text, self.now)
        return [*output.commands, *output.requests]

    def _follow(self, command):
        self.q = self.q + np.minimum(command.kp * self.dt, 1) * (command.q - self.q)

    def _serve(self, service, data):
        request = decode_request(data)
        self.requests.append((service, request.api_id, request.parameter))
        response = self.builtin.answer(service, request, self.now, self.q)
        response = response and self.answer(service, response)
        if response:
            topic = f"api/{service}/response"
            self.bridge.on_report(topic, encode_response(response), self.now)

    @property
    def mode(self):
        return self.bridge.mode

    @property
    def last(self):
        return self.sent[-1][1]

    @property
    def events(self):
        self._events += self.bridge.take_events()
        return self._events

    def logged(self, name):
        return [event.message for event in self.events if event.name == name]

    def run(self, duration):
        for _ in range(round(duration / self.dt)):
            self.step()

    def wait_for(self, mode, timeout=15.0):
        """How long it took."""
        start = self.now
        while self.mode is not mode:
            assert self.now - start < timeout, f"still {self.mode}: {self.events[-4:]}"
            self.step()
        return self.now - start

    def act(self, action):
        return self.bridge.act(action, self.now)

    def press(self, *buttons):
        self.remote = Remote(frozenset(buttons))
        self.run(0.2)
        self.remote = Remote()

    def stand(self):
        assert self.act(Action.STAND).success
        self.wait_for(Mode.STANDING)
        return self

    def walk(self):
        assert self.stand().act(Action.WALK).success
        self.run(0.5)
        return self

    def set(self, changes):
        self.bridge.set_parameters(self.now, updated(self.bridge.parameters, changes))


def walking(changes=None, **options):
    """A bench that walks after a simulated second."""
    return Bench(changes, start="held", **options).walk()
