"""Train a policy on the task with PPO, and export it as a bundle."""
