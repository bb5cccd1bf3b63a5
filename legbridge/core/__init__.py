"""The control code that robot, simulator, check and trainer share. It does no I/O and reads no clock."""
