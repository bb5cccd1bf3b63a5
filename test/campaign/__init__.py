"""A seeded, random test of the whole bridge, judged by what happens to the robot.

`outings` draws the outings, `judge` runs one, and `shrinking` makes a failure short.
They use `Simulation`'s public interface alone. docs/benchmarks.md says how to run it.
"""
