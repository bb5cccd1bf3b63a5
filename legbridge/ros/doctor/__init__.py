"""What ``legbridge doctor`` finds out about this computer and the robot."""
