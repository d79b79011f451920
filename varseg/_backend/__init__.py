"""The back end: compiling, threads and the GPU."""
