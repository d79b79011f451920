"""The back end: compile options, scalar mathematics and the thread pool."""
