"""Read other people's files: their policies, and their robots' descriptions."""
