"""Arrays larger than memory: survey the whole, solve overlapping tiles, and stitch them."""
