"""Ground shared by the solvers: input checks, resampling, geometry and results."""
