"""Strong shape priors: the examples themselves, and their principal modes."""
