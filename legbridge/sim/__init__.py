"""A Go2 in MuJoCo: its model, motors, sensors and faults."""
