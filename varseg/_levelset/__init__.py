"""The level-set solvers, whose objects have a shape learned from examples."""
