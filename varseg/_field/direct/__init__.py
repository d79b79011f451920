"""The direct solver: a search over the five numbers of an ellipse."""
