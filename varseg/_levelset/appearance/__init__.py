"""From pixels to evidence: the log-odds that each pixel belongs to the object."""
