"""Readers of each trainer's configuration. Each gives a `Draft` of what its file states, and no more."""
