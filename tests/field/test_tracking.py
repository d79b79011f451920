import itertools
import weakref

import numpy as np
import pytest

import varseg
from varseg import Ellipse, synthetic, track_ellipse


def check_film(film, results, tolerance):
    for (_, pupil, hidden), result in zip(film, results, strict=True):
        if hidden == 0:
            assert result.ellipse.center == pytest.approx(pupil.center, abs=tolerance)
            assert result.ellipse.area == pytest.approx(pupil.area, rel=0.05)
        elif hidden > 0.95:
            assert result.status == "not_found"


@pytest.mark.parametrize(("shape", "seed"), [((480, 640), 0), ((200, 200), 1), ((240, 320), 2)])
def test_saccades_glints_and_blinks(shape, seed):
    film = list(synthetic.eye_film(90, shape, rng=seed))
    check_film(film, track_ellipse(frame for frame, *_ in film), 0.25)


def test_with_priors():
    film = list(synthetic.eye_film(60, (200, 200), rng=3))
    examples = [(frame, pupil.to_mask((200, 200))) for frame, pupil, _ in film[::12] if _ == 0]
    priors = varseg.learn_priors(*zip(*examples, strict=True), methods="ellipse")
    check_film(film, track_ellipse(np.array([frame for frame, *_ in film]), priors), 0.4)


def test_frames_are_read_lazily_and_not_kept():
    image, _ = synthetic.ellipse_image((80, 80))
    references = []

    def endless():
        while True:
            frame = image.copy()
            references.append(weakref.ref(frame))
            yield frame

    results = track_ellipse(endless())
    assert not references
    assert all(result.status == "converged" for result in itertools.islice(results, 10))
    assert len(references) == 10
    assert sum(reference() is not None for reference in references) == 1


def test_slices_of_an_ellipsoid_beside_a_larger_distractor():
    shape, rng = (120, 200), np.random.default_rng(0)
    radii = 36 * np.sqrt(1 - np.linspace(-0.85, 0.85, 15) ** 2)
    distractor = synthetic.render(Ellipse((60, 150), (45, 45)), shape)
    stack = [synthetic.render(Ellipse((60, 50), (r, 0.8 * r)), shape) + distractor for r in radii]
    results = track_ellipse(stack + rng.normal(0, 0.1, (15, *shape)), point=(60, 50), spacing=0.5)
    assert [r.measurements.semi_axes[0] for r in results] == pytest.approx(radii / 2, abs=0.15)


def test_colour_and_a_change_of_exposure():
    image, truth = synthetic.occluded_fruit()
    frames = np.stack([image, image, 0.4 * image + 0.5, image])
    for result in track_ellipse(frames, channel_axis=-1):
        assert varseg.metrics.dice(result, truth) > 0.98


def test_bad_input():
    with pytest.raises(ValueError, match="single image"):
        track_ellipse(np.zeros((20, 20)))
    with pytest.raises(TypeError, match="`frames`"):
        track_ellipse("film.mp4")
    with pytest.raises(ValueError, match=r"Frame 1: .*channel_axis"):
        list(track_ellipse([np.zeros((20, 20)), np.zeros((20, 20, 3))]))
