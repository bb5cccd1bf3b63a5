"""LEAPP, Isaac Lab's export: networks with typed inputs, and a YAML that wires them."""
