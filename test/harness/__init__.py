"""What the tests over DDS and the benchmarks run real nodes with."""
