"""Public functions: each checks its input, calls a driver and wraps the result."""
