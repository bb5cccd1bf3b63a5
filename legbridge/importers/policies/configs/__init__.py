"""One reader for each format of configuration. Each gives a `Draft`."""
