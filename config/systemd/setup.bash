# The environment of legbridge@.service, on a Go2's stock Jetson. Change the paths to yours.
source /opt/ros/foxy/setup.bash
source ~/cyclonedds_ws/install/setup.bash
source ~/go2_ws/install/setup.bash
export RMW_IMPLEMENTATION=rmw_cyclonedds_cpp
export CYCLONEDDS_URI="<CycloneDDS><Domain><General>
  <NetworkInterfaceAddress>$ROBOT_INTERFACE</NetworkInterfaceAddress>
</General></Domain></CycloneDDS>"
