"""The logic of ``legbridge drive``: keys and scripts to velocities and actions."""
