"""Ring profiles and detectors learned from examples."""
