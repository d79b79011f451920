import matplotlib
import pytest
from hypothesis import HealthCheck, settings

matplotlib.use("Agg")

# Seeded, and with no deadline, since the first example compiles the kernels.
settings.register_profile(
    "varseg",
    derandomize=True,
    deadline=None,
    max_examples=25,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("varseg")


@pytest.fixture(scope="session")
def ellipse_priors():
    import varseg

    examples = [varseg.synthetic.ellipse_image((160, 160), rng=seed) for seed in range(10, 14)]
    return varseg.learn_priors(*zip(*examples, strict=True), methods="ellipse")
