"""Explain a recorded run: what happened, and what went out of the ordinary first."""
