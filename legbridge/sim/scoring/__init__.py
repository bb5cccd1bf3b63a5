"""Walk a policy through the whole bridge on a simulated robot, and score the walk."""
