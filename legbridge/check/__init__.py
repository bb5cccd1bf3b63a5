"""The sim-to-real check: scenarios, comparison with recordings, identification and the report."""
