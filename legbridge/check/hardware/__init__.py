"""What a recording of a real robot says: its joint values, delay and noise, and its gap to the simulator."""
