"""Read recordings: ours, other people's bags, and tables."""
