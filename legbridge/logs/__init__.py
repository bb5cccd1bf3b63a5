"""Write and read recordings."""
