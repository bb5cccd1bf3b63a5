"""The velocity-tracking task: observations, rewards and resets, the same on every back end."""
