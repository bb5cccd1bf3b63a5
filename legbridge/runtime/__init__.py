"""The bridge and the watchdog as bytes and time in, bytes out, so that a node or a simulation only carries them."""
