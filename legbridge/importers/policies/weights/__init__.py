"""One reader for each format of weights. Each gives an `ImportedActor`."""
