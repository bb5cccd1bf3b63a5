"""What a recording says about a real robot: its joints, and its gap to the model."""
