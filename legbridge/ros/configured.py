"""A node whose ROS parameters are one declared set, and the `main` that runs it."""

from __future__ import annotations

import argparse
import re
import sys
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, Generic, Mapping, Sequence, TypeVar

import rclpy
from rcl_interfaces.msg import (
    FloatingPointRange,
    IntegerRange,
    ParameterDescriptor,
    SetParametersResult,
)
from rclpy.context import Context
from rclpy.parameter import Parameter

from legbridge.errors import InputError, LegbridgeError, explained
from legbridge.events import Level
from legbridge.files import shipped
from legbridge.parameter_files import apply_values, parse_assignments, read_values
from legbridge.parameters import Declaration, declarations, flatten, updated
from legbridge.ros.log import buffer_output
from legbridge.ros.network import current_domain, discovery_harms_robot
from legbridge.ros.node import Node, ros_context
from legbridge.ros.signals import StopSignal, end_with_launcher, ignore_job_control

T = TypeVar("T")


class ConfiguredNode(Node, Generic[T]):
    """Its `settings` are the shipped file's, then each ``--params-file`` and ``-p``.

    We read those ourselves, since rcl would refuse a BOM or 1 for 1.0, and would ignore
    a misspelt name.
    """

    NAME: ClassVar[str]
    KIND: ClassVar[type]
    CONFIG: ClassVar[str]
    """The shipped parameter file, such as ``config/bridge.yaml``."""
    REAL_TIME: ClassVar[bool] = False
    """Whether it must keep running whatever happens to its terminal."""

    def __init__(
        self,
        context: Context,
        files: Sequence[str] = (),
        assignments: Sequence[str] = (),
    ) -> None:
        super().__init__(self.NAME, context)
        values = self._read(files)
        own = re.compile(f"^{self.get_name()}:(?!=)")  # as in -p bridge:rate:=200
        plain = [own.sub("", assignment) for assignment in assignments]
        values.update(parse_assignments(self.KIND, plain))
        self.settings: T = self.gather(values)
        self._declarations = declarations(self.KIND)
        for name, value in flatten(self.settings).items():
            descriptor = _descriptor(self._declarations[name])
            self.declare_parameter(name, _to_ros(value), descriptor)
        if values.get("use_sim_time"):
            self.set_parameters([Parameter("use_sim_time", value=True)])
        self.add_on_set_parameters_callback(self._on_set)
        if hasattr(self, "add_pre_set_parameters_callback"):  # after Humble
            self.add_pre_set_parameters_callback(self._as_declared)
        self.start()

    def gather(self, given: Mapping[str, Any]) -> T:
        """The settings, from the values that the user has given."""
        return apply_values(
            self.KIND(), {**self._read([shipped(self.CONFIG)]), **given}
        )

    def _read(self, files: Sequence[str | Path]) -> dict[str, Any]:
        namespace = self.get_namespace()
        return read_values(self.KIND, self.NAME, files, namespace, self.get_name())

    @classmethod
    def check_environment(cls) -> None:
        """Refuse with `InputError` before the node has said a word on the network."""
        current_domain()
        if discovery_harms_robot(rclpy.get_rmw_implementation_identifier()):
            raise InputError(
                "this distribution's Fast DDS would crash the robot's DDS; "
                "'legbridge doctor' has the remedy"
            )

    def start(self) -> None:
        """Create the node's topics, services and jobs from `settings`."""

    def retune(self, settings: T, changed: set[str]) -> None:
        """Take over the `changed` live parameters, or refuse with `InputError`.

        It runs beside the loop, so what touches the loop's objects needs `in_loop`.
        """

    def change_parameters(self, values: Mapping[str, Any]) -> None:
        """As a caller of the parameter service would, and as one change."""
        changes = [Parameter(name, value=value) for name, value in values.items()]
        self.beside_loop(partial(self.set_parameters_atomically, changes))

    def note(self, level: Level, name: str, message: str) -> None:
        """Report an event of the node's own. Any thread may."""
        self.log.write(level, f"{name}: {message}")

    def _as_declared(self, parameters: list[Parameter]) -> list[Parameter]:
        """So that a parameter set to 1 reads back as 1.0."""
        declared = []
        for one in parameters:
            try:
                value = self._declarations[one.name].validate(one.name, one.value)
            except (InputError, KeyError):
                return parameters
            declared.append(Parameter(one.name, value=_to_ros(value)))
        return declared

    def _on_set(self, parameters: list[Parameter]) -> SetParametersResult:
        changes = {
            one.name: one.value for one in parameters if one.name in self._declarations
        }
        try:
            for one in parameters:
                if one.type_ == Parameter.Type.NOT_SET:
                    raise InputError(f"{one.name} cannot be deleted; give it a value")
            settings = updated(self.settings, changes)
            self.retune(settings, set(changes))
        except LegbridgeError as error:
            self.note(Level.WARN, "parameter", f"change refused: {error}")
            return SetParametersResult(successful=False, reason=str(error))
        before, after = flatten(self.settings), flatten(settings)
        self.settings = settings
        for name in changes:
            if after[name] != before[name]:
                value = _to_ros(after[name])
                self.note(Level.OK, "parameter", f"{name} is now {value}")
        return SetParametersResult(successful=True)

    @classmethod
    def main(cls, argv: Sequence[str] | None = None) -> int:
        """Run the node until a signal. Bad input prints one message and gives 2."""
        words = list(sys.argv[1:] if argv is None else argv)
        parser = cls._parser()
        ours, rest = parser.parse_known_args(words)
        if rest[:1] not in ([], ["--ros-args"]):
            parser.error(
                f"unknown argument {rest[0]}; ROS arguments go after --ros-args"
            )
        stop = StopSignal()
        end_with_launcher()
        if cls.REAL_TIME:
            ignore_job_control()
        try:
            cls.check_environment()
            with ros_context(rest) as context:
                node = cls(context, ours.params_file, ours.param)
                try:
                    # No sooner, or an abort at the start would lose its message.
                    if cls.REAL_TIME:
                        buffer_output()
                    node.run(stop)
                finally:
                    node.close()
                    node.destroy_node()
        except (LegbridgeError, ModuleNotFoundError) as error:
            print(f"legbridge {cls.NAME}: {explained(error)}", file=sys.stderr)
            return 2
        return 0

    @classmethod
    def _parser(cls) -> argparse.ArgumentParser:
        command = f"ros2 run legbridge {cls.NAME}"
        parser = argparse.ArgumentParser(
            prog=command,
            description=cls.__doc__,
            epilog=f"example: {command} --ros-args --params-file mine.yaml "
            "-r __ns:=/go2",
            allow_abbrev=False,
        )
        parser.add_argument(
            "--params-file",
            action="append",
            default=[],
            metavar="FILE",
            help="after --ros-args",
        )
        parser.add_argument(
            "-p",
            "--param",
            action="append",
            default=[],
            metavar="NAME:=VALUE",
            help="likewise",
        )
        return parser


def _to_ros(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


def _descriptor(declaration: Declaration) -> ParameterDescriptor:
    unit = f" Unit: {declaration.unit}." if declaration.unit else ""
    descriptor = ParameterDescriptor(
        description=declaration.meaning + unit,
        additional_constraints=declaration.bounds,
        read_only=not declaration.live,
    )
    if hasattr(descriptor, "dynamic_typing"):  # after Foxy, which never fixes a type
        # The declaration checks the type, and takes 1 for 1.0.
        descriptor.dynamic_typing = True
    low = declaration.low
    high = declaration.high
    kind = type(declaration.default)
    if low is not None and high is not None:
        if kind is float:
            descriptor.floating_point_range = [
                FloatingPointRange(from_value=float(low), to_value=float(high))
            ]
        elif kind is int:
            descriptor.integer_range = [
                IntegerRange(from_value=int(low), to_value=int(high))
            ]
    return descriptor
