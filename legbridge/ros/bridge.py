"""The bridge node, which carries messages between ROS and `control.bridge.Bridge`."""

from __future__ import annotations

import secrets
import sys
import time
from functools import partial
from typing import Any, Callable, Sequence

from rclpy.parameter import Parameter

from legbridge import topics
from legbridge.control.bridge import Output
from legbridge.control.loading import load_models, slot_files
from legbridge.control.modes import ON_POLICY, Mode
from legbridge.control.parameters import BridgeParameters
from legbridge.control.refusals import policy_finding
from legbridge.control.running import POLICY_FAILURES
from legbridge.control.slots import Slot, Slots
from legbridge.drivers.registry import create_bridge
from legbridge.drivers.wire.standard import (
    decode_joy,
    decode_string,
    encode_string,
    encode_twist,
)
from legbridge.errors import InputError
from legbridge.events import Event, Level, Status
from legbridge.policy.bundle import SHIPPED_CONTROLLERS, Policy, is_controller
from legbridge.policy.contract import Contract
from legbridge.policy.controller import AnyPolicy, Controller, absolute_source
from legbridge.policy.user_code import Adapter, Host
from legbridge.recording.journal import Journal, describe_run
from legbridge.recording.mcap_file import is_reusable
from legbridge.recording.recorder import Recorder
from legbridge.robot import Robot
from legbridge.ros import rcl
from legbridge.ros.bridge_services import BridgeServices
from legbridge.ros.configured import ConfiguredNode
from legbridge.ros.controllers import ControllerInquiry
from legbridge.ros.inputs import VelocityInput, input_topics
from legbridge.ros.log import log_folder
from legbridge.ros.map_reader import MapReader, map_topic
from legbridge.ros.network import ROBOT_DOMAIN, current_domain
from legbridge.ros.node import diagnostics_publisher, log_event, repeat_last
from legbridge.ros.policy_loading import is_unchanged, load_in_background, timed_slot
from legbridge.ros.realtime import Collector, schedule
from legbridge.ros.robot_link import RobotLink
from legbridge.ros.signals import StopSignal
from legbridge.ros.telemetry import StatusTopics, Telemetry
from legbridge.ros.user_process import ProcessHost
from legbridge.state import ElevationMap

_TERM_PERIOD = 0.02  # s


class BridgeNode(ConfiguredNode[BridgeParameters]):
    """Estimate a robot's velocity and, when an operator asks, walk it with a policy."""

    NAME = "bridge"
    KIND = BridgeParameters
    CONFIG = "config/bridge.yaml"
    REAL_TIME = True
    slack = 0.004

    def start(self) -> None:
        settings = self.settings
        if settings.follow_trainer and not settings.simulated:
            raise InputError(
                "follow_trainer is for simulation, and this bridge can reach a real "
                "robot; set it to false, or start with 'legbridge sim'"
            )
        self._hosts: list[Host] = []
        models = load_models(settings, self._loader(Policy.load), self._start_host)
        self._controllers = {
            absolute_source(file): slot
            for file, slot in zip(slot_files(settings), models.slots)
            if is_controller(file)
        }
        self._estimator = models.estimator
        self._bridge = bridge = create_bridge(settings, models, secrets.randbits(31))
        self._announced = ""
        self._incident = ""
        self._map_reader: MapReader | None = None
        self._inquiry: ControllerInquiry | None = None
        self._wakes_for_others: bool | None = None
        self._input_subscriptions: dict[topics.Topic, Any] = {}
        self._start_recorder()
        self._telemetry = Telemetry(self, bridge, self._journal)
        self._status = StatusTopics(self, bridge)
        self._report = diagnostics_publisher(self)
        self._link = RobotLink(self, bridge, self._journal)
        self._connect_operator()
        self._connect_watchdog()
        self._connect_inputs(bridge.slots.contracts)
        if models.terms:
            self.every(_TERM_PERIOD, lambda: bridge.refresh_terms(time.monotonic()))
        if bridge.driver.is_wired_by_user and not settings.listens_only:
            names = {name: one.topic_name for name, one in self._link.commands.items()}
            self._inquiry = ControllerInquiry(self, names)

        self._warnings = schedule(settings.realtime.priority, settings.realtime.cpus)
        if not rcl.is_available():
            self._warnings.append(
                "this rclpy is not one that legbridge knows, so requests and the log "
                "can hold up the control loop; change no parameter during a walk"
            )
        for warning in self._warnings:
            self.note(Level.WARN, "realtime", warning)
        self._collector = Collector()
        self.every(1 / settings.publish.diagnostics_rate, self._publish_diagnostics)
        self._journal.on_mode(time.time_ns(), bridge.mode.value)
        self._introduce(bridge.slots.loaded)
        role = "idle until an operator asks to stand"
        if settings.listens_only:
            role = "passive" if settings.passive else "in shadow mode"
            role += ", sending no command"
        self.note(Level.OK, "start", role)

    def _introduce(self, policies: Sequence[AnyPolicy]) -> None:
        findings = (policy_finding(policy, self.settings) for policy in policies)
        for finding in dict.fromkeys(findings):  # the fallback may also fill a slot
            level = min(finding.level, Level.WARN)  # only a walk is refused
            self.note(level, "loaded", finding.text)

    def _loader(self, load: Callable[[str], Policy]) -> Callable[[str], Slot]:
        settings = self.settings
        if settings.passive:
            return lambda path: Slot(load(path))
        return lambda path: timed_slot(load(path), path, settings.guards.deadline)

    def _start_host(self, kind: type[Adapter], source: str, robot: Robot) -> Host:
        self._hosts.append(ProcessHost(kind, source, robot))
        return self._hosts[-1]

    def _start_recorder(self) -> None:
        record = self.settings.record
        folder = record.folder or log_folder() / "legbridge"
        self._recordings = record.path if is_reusable(record.path) else f"{folder}/"
        self._recorder = Recorder(
            record=record.path or None,
            black_box=folder if record.black_box else None,
            metadata=describe_run(self._bridge, self._estimator),
            warn=self.log.warning,
            inform=self.log.info,
        )
        self._journal = Journal(self._bridge, self._recorder, self.full_name)
        if current_domain() != ROBOT_DOMAIN:
            add_truth = self._journal.channel(topics.TRUTH)
            truth = topics.TRUTH._replace(lossy=True)
            self.subscribe(truth, lambda data: add_truth(self.arrival(), data))

    def _connect_operator(self) -> None:
        self._operator_services = BridgeServices(
            self, self._bridge, self._step_now, self._recorder, self._recordings
        )
        self._record_velocity = self._journal.channel(topics.CMD_VEL)
        simulated = self.settings.simulated
        VelocityInput(self, self._on_velocity, simulated)
        joys = dict.fromkeys([topics.JOY, topics.JOY.in_simulation(simulated)])
        self._joys = [self.subscribe(topic, self._on_joy) for topic in joys]
        if self.settings.follow_trainer:
            self.subscribe(topics.BUNDLE, self._on_bundle)
            self.every(0.25, self._follow_trainer)

    def _connect_watchdog(self) -> None:
        simulated = self.settings.simulated
        if simulated:
            self.subscribe(topics.HEARTBEAT, self._on_real_bridge)
        if not self.settings.listens_only:
            heartbeat = topics.HEARTBEAT.in_simulation(simulated)
            status = topics.WATCHDOG_STATUS.in_simulation(simulated)
            self._send_heartbeat = self.publisher(heartbeat)
            self.subscribe(status, self._on_watchdog)

    def _connect_inputs(self, contracts: Sequence[Contract]) -> None:
        """Raises `LegbridgeError` if a message package is missing."""
        needs_map = any(one.scan_points is not None for one in contracts)
        if needs_map and self._map_reader is None:
            parameters = self.settings.inputs
            name = self.in_loop(partial(self.resolved_name, map_topic(parameters)))
            self._map_reader = MapReader(name, parameters, self._on_map)
        for topic, handler in input_topics(self._bridge, contracts).items():
            if topic not in self._input_subscriptions:
                subscribe = partial(self.subscribe, topic, _timed(handler))
                self._input_subscriptions[topic] = self.in_loop(subscribe)

    def _choose_what_wakes(self) -> None:
        """Wake for other writers' messages unless we drive, when they are our own.

        Not every middleware stamps an arrival, so a polled message would be recorded
        late. A polled gamepad could lose its stop in another pad's flood.
        """
        wanted = not self._bridge.has_control
        if wanted != self._wakes_for_others:
            self._wakes_for_others = wanted
            link = self._link
            others = (*link.commands.values(), *link.reports.values()) if wanted else ()
            urgent = (*link.states.values(), *others, *self._joys)
            self.wake_only_for(*urgent, use_wait_set=self.settings.realtime.wait_set)

    def react(self) -> None:
        self._after_step(self._link.step())

    def _step_now(self) -> None:
        self._after_step(self._link.step(is_forced=True))

    def _after_step(self, output: Output | None) -> None:
        if output is None:
            return
        for text in output.heartbeats:
            self._send_heartbeat(encode_string(text))
        self._journal.on_step(time.time_ns(), output)
        if output.policy_step:
            self._telemetry.on_policy_step(output.policy_step)
        for event in output.events:
            self._on_event(event)
        if output.events:
            self._operator_services.answer_arrivals()

    def _on_velocity(self, command: tuple[float, float, float]) -> None:
        self._bridge.on_cmd_vel(command, time.monotonic())
        self._record_velocity(self.arrival(), encode_twist(command))

    def _on_joy(self, data: bytes) -> None:
        self._bridge.on_joy(*decode_joy(data), time.monotonic())

    def _on_map(self, elevation: ElevationMap | InputError) -> None:
        self.soon(lambda: self._bridge.inputs.on_map(time.monotonic(), elevation))

    def _on_watchdog(self, data: bytes) -> None:
        self._bridge.on_watchdog(decode_string(data))

    def _on_real_bridge(self, _: bytes) -> None:
        """The two would share services, parameters, maps and odometry."""
        if not self._bridge.is_shutting_down:
            raise InputError(
                "a real robot's bridge runs in this DDS domain and namespace; give the "
                "simulation another ROS_DOMAIN_ID"
            )

    def _on_bundle(self, data: bytes) -> None:
        self._announced = decode_string(data)

    def _on_event(self, event: Event) -> None:
        log_event(self, event)
        self._journal.on_event(time.time_ns(), event)
        if event.name in ("mode", "policy", "fallback"):
            self._status.on_change(event)
        if event.name == "policy":
            self.beside_loop(self._show_active_policy)
        is_taking_over = event.name == "mode" and event.message == Mode.TAKING_OVER
        if is_taking_over and self._inquiry:
            self._bridge.driver.expect_controllers(self.beside_loop(self._inquiry.ask))
        if event.name in ("fallback", *POLICY_FAILURES):
            self._incident = event.name
        if event.name == "mode" and event.message != Mode.STOPPING:
            self._save_evidence()

    def _save_evidence(self) -> None:
        """After a catch that waits until the robot is at rest, and so shows it all."""
        reason = self._bridge.fault or self._incident
        self._incident = ""
        if reason:
            self._publish_diagnostics()
        if reason and reason != "shutdown":  # the recorder saves one as it closes
            self._recorder.save_black_box(reason)

    def note(self, level: Level, name: str, message: str) -> None:
        self.soon(
            partial(self._on_event, Event(time.monotonic(), level, name, message))
        )

    def _show_active_policy(self) -> None:
        """The parameter follows a switch that was cancelled, or made in another way."""
        label = self.in_loop(self._bridge.chosen_slots).label()
        if label != self.settings.active_policy:
            self.set_parameters([Parameter("active_policy", value=label)])

    def _publish_diagnostics(self) -> None:
        latencies = sorted(self._link.latencies) or [0.0]
        self._link.latencies = []
        seconds = {
            "median latency (ms)": latencies[len(latencies) // 2],
            "99th percentile of latency (ms)": latencies[len(latencies) * 99 // 100],
            "longest latency (ms)": latencies[-1],
            "longest garbage collection (ms)": self._collector.longest,
        }
        values = {name: f"{value * 1e3:.3f}" for name, value in seconds.items()}
        values["recording"] = str(self._recorder.path or "")
        warnings = [text for text in (*self._warnings, self._recorder.warning) if text]
        level = Level.WARN if warnings else Level.OK
        process = Status("process", level, "; ".join(warnings) or "ok", values)
        self._report([*self._bridge.diagnostics(time.monotonic()), process])

    def _follow_trainer(self) -> None:
        if self._announced and self._bridge.mode not in ON_POLICY:
            self.change_parameters({"policy": self._announced})
            self._announced = ""

    def retune(self, settings: BridgeParameters, changed: set[str]) -> None:
        bridge = self._bridge
        slots = self._new_slots(settings) if changed & {"policy", "policies"} else None
        choice = settings.active_policy if "active_policy" in changed else None
        if settings == self.settings and slots is None and choice is None:
            return
        self.in_loop(
            lambda: bridge.set_parameters(time.monotonic(), settings, slots, choice)
        )
        self._recorder.describe(**describe_run(bridge, self._estimator))
        self._introduce([slot.policy for slot in slots or ()])

    def _new_slots(self, settings: BridgeParameters) -> list[Slot] | None:
        """None if the files are those in use. The same path may have a new content."""
        files = slot_files(settings)
        present = self._bridge.slots.walking
        if len(files) == len(present) and all(map(self._is_loaded, files, present)):
            return None
        if self._bridge.mode in ON_POLICY:  # reading them would disturb the gait
            raise InputError(
                "no policy is loaded while the robot walks; call stand first"
            )
        load = self._loader(load_in_background)
        slots = [
            self._controller(file) if is_controller(file) else load(file)
            for file in files
        ]
        self._connect_inputs(Slots(tuple(slots)).contracts)
        return slots

    def _is_loaded(self, file: str, slot: Slot) -> bool:
        if is_controller(file):
            return self._controllers.get(absolute_source(file)) is slot
        return is_unchanged(file, slot.policy)

    def _controller(self, source: str) -> Slot:
        """Anyone on the network can set a parameter, so that must run no new code."""
        source = absolute_source(source)
        if source in SHIPPED_CONTROLLERS and source not in self._controllers:
            controller = Controller.load(source, self._bridge.robot, self._start_host)
            self._controllers[source] = Slot(controller)
        if source not in self._controllers:
            raise InputError(
                f"{source}: a controller is loaded only when the bridge starts; name "
                "it on the command line or in a parameter file"
            )
        return self._controllers[source]

    def _spin(self) -> None:
        self._choose_what_wakes()
        self.spin_once(self._bridge.deadline - time.monotonic())

    def run(self, stop: StopSignal) -> None:
        try:
            while not stop.received:
                self._spin()
        except Exception:
            self._recorder.save_black_box("error")
            raise

    def close(self) -> None:
        try:
            self._bridge.shut_down(time.monotonic())
            self._step_now()
            while not self._bridge.is_finished(time.monotonic()):
                self._spin()
            last = self._bridge.last_messages(time.monotonic())
            repeat_last(last, self._link.send_commands)
        finally:
            if self._map_reader:
                self._map_reader.close()
            for host in self._hosts:
                host.close()
            if self._inquiry:
                self._inquiry.close()
            self._recorder.close()


def _timed(handler: Callable[[bytes, float], None]) -> Callable[[bytes], None]:
    return lambda data: handler(data, time.monotonic())


main = BridgeNode.main

if __name__ == "__main__":
    sys.exit(main())
