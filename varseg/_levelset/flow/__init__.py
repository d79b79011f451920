"""The level-set engine, which turns evidence into an outline."""
