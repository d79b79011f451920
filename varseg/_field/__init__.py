"""The contour-field solvers, whose objects are ellipses or stars."""
