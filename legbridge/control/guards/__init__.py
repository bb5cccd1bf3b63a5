"""What notices that something is wrong. Each check returns its alarms."""
