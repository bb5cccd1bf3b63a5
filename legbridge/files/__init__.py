"""Find, read and write the files that users keep: models and parameters."""
