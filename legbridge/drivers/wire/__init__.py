"""ROS messages as bytes in and bytes out."""
