"""Start the nodes, with or without ros2 launch, and keep simulations on loopback."""
