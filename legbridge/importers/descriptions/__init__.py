"""Read other people's URDF and MJCF files. A URDF needs no extra installed."""
