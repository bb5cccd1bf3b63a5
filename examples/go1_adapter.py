"""Connect a Go1 to the joint_state driver, through unitree_legged_sdk's UDP interface.

It has run against the simulator only. Hang the robot up, put it into its low-level
mode, and run this beside `legbridge robot --robot go1`, with the SDK's
`robot_interface` on PYTHONPATH. For another robot, replace the class `Go1`.
"""

import time
from functools import partial

import rclpy
from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import Imu, JointState
from std_msgs.msg import Float64MultiArray

from legbridge import Robot

INTERFACES = ("position", "velocity", "effort", "kp", "kd")
TIMEOUT = 0.2  # s; longer than the watchdog needs to stand in for the bridge


class Go1:
    """Its motors are in legbridge's order: FR, FL, RR, RL, from the trunk outwards."""

    def __init__(self):
        import robot_interface as sdk

        self._udp = sdk.UDP(0xFF, 8080, "192.168.123.10", 8007)  # 0xFF is the low level
        self._command = sdk.LowCmd()
        self._state = sdk.LowState()
        self._udp.InitCmdData(self._command)
        self._tick = self._state.tick

    def send(self, position, velocity, effort, kp, kd):
        for index, values in enumerate(zip(position, velocity, effort, kp, kd)):
            motor = self._command.motorCmd[index]
            motor.q, motor.dq, motor.tau, motor.Kp, motor.Kd = values
        self._udp.SetSend(self._command)
        self._udp.Send()

    def receive(self):
        """q, dq, tau, quaternion (w first), gyro and accel; or None if none is new."""
        self._udp.Recv()
        self._udp.GetRecv(self._state)
        if self._state.tick == self._tick:
            return None
        self._tick = self._state.tick
        imu = self._state.imu
        motors = self._state.motorState[:12]
        q, dq, tau = zip(*((one.q, one.dq, one.tauEst) for one in motors))
        return q, dq, tau, imu.quaternion, imu.gyroscope, imu.accelerometer


class Adapter(Node):
    def __init__(self, hardware, robot, rate=500.0, **options):
        super().__init__("adapter", **options)
        self._hardware = hardware
        self._names = list(robot.joint_names)
        self.declare_parameter("joints", self._names)  # the takeover checks this order
        self._damping = {name: [0.0] * 12 for name in INTERFACES}
        self._damping["kd"] = [robot.gains.damping_kd] * 12
        self._command = dict(self._damping)
        self._heard_at = time.monotonic()
        for name in INTERFACES:
            keep = partial(self._keep, name)
            topic = f"{name}_controller/commands"
            self.create_subscription(Float64MultiArray, topic, keep, 1)
        publisher = partial(self.create_publisher, qos_profile=qos_profile_sensor_data)
        self._joints = publisher(JointState, "joint_states")
        self._imu = publisher(Imu, "imu_sensor_broadcaster/imu")
        self.create_timer(1 / rate, self._exchange)

    def _keep(self, name, message):
        if len(message.data) == 12:
            self._command[name] = list(message.data)
            self._heard_at = time.monotonic()

    def _exchange(self):
        # Without this, the robot would stay stiff if the bridge's computer were lost.
        if time.monotonic() - self._heard_at > TIMEOUT:
            self._command = dict(self._damping)
        self._hardware.send(**self._command)
        state = self._hardware.receive()
        if state:  # a silent robot must look silent to the bridge
            self._publish(*(list(map(float, values)) for values in state))

    def _publish(self, q, dq, tau, quaternion, gyro, accel):
        joints = JointState(name=self._names, position=q, velocity=dq, effort=tau)
        imu = Imu()
        joints.header.stamp = imu.header.stamp = self.get_clock().now().to_msg()
        turn, spin, push = (
            imu.orientation,
            imu.angular_velocity,
            imu.linear_acceleration,
        )
        turn.w, turn.x, turn.y, turn.z = quaternion
        spin.x, spin.y, spin.z = gyro
        push.x, push.y, push.z = accel
        self._imu.publish(imu)
        self._joints.publish(joints)

    def damp(self):
        self._hardware.send(**self._damping)


def main(hardware, rate=500.0):
    rclpy.init()
    adapter = Adapter(hardware, Robot.load("go1"), rate)
    try:
        rclpy.spin(adapter)
    finally:
        adapter.damp()


if __name__ == "__main__":
    main(Go1())
