"""A package, so that its conftest.py and the one above differ in name."""
