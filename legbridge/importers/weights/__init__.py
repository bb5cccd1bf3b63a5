"""Turn each kind of weights into the graph of a bundle, and show that the graph does what the original did."""
