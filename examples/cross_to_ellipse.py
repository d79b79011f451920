"""
A cross becomes an ellipse
==========================

The ellipse paper's Figure 2. Dual ascent spreads the constraint a few pixels per step, so the arms
melt slowly.
"""

import varseg

cross = varseg.synthetic.cross()
scores = varseg.features.squared_distance(cross, means=[0, 1])

steps = []
result = varseg.ellipse_prior_segment(cross, scores, method="dual", iter_callback=steps.append)
likeness = varseg.metrics.dice(result, result.ellipse.to_mask(cross.shape))
print(f"{result.status} after {result.num_iter} steps; Dice with an exact ellipse: {likeness:.3f}")

varseg.plot.evolution(cross, steps, num_panels=6).savefig("cross_to_ellipse.png")
