"""Learning priors from outlined examples."""

import warnings
from collections.abc import Iterable
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from varseg._api.priors import Priors
from varseg._backend.threads import interruptible, serial_blas
from varseg._core import checks
from varseg._core.examples import Structure, checked_examples
from varseg._field.instances.learning import learn_instances
from varseg._field.learned.learning import learn_ellipses
from varseg._levelset.learning import learn_levelset

Method = Literal["ellipse", "weak", "strong"]
_METHODS = ("ellipse", "weak", "strong")


@interruptible()
@serial_blas()
def learn_priors(
    images: Iterable[ArrayLike],
    masks: Iterable[ArrayLike],
    *,
    methods: Method | Iterable[Method] = ("ellipse", "weak", "strong"),
    labels: ArrayLike | None = None,
    structure: Structure | None = None,
    spacing: ArrayLike | None = None,
    channel_axis: int | None = None,
) -> Priors:
    """Learn an object's appearance and shape from a few outlined examples.

    Parameters
    ----------
    images : sequence of (M, N) or (M, N, C) arrays
        One example works, and about five are good. Their sizes may differ. Features of your own
        go in as further channels.
    masks : sequence of (M, N) arrays
        Non-zero in the object.
    methods : some of "ellipse", "weak" and "strong"
        The solvers to learn for. "strong" keeps reduced copies of the examples in the priors,
        which matters if those are patient data.
    labels : sequence of numbers, optional
        The mask values that form the object; for nested objects, from the outermost inwards.
    structure : {"single", "nested", "instances"}, optional
        What several values in one mask mean: parts of one object, objects inside one another
        (higher values further in), or many objects of one kind. Such a mask needs `labels` or
        `structure`. Instances serve `ellipse_instances` alone, whatever `methods` says.
    spacing : float, (float, float) or one (row, col) pair per example, optional
        Pixel size. Sizes are then learned in physical units.
    channel_axis : int, optional
        The axis of each image that holds its channels.

    Returns
    -------
    Priors
        Its `scores` estimate the accuracy on new images.

    Warns
    -----
    UserWarning
        If a mask disagrees with the others.

    Examples
    --------
    >>> import varseg
    >>> images, masks = zip(*(varseg.synthetic.ellipse_image(rng=seed) for seed in range(3)))
    >>> priors = varseg.learn_priors(images, masks, methods="ellipse")
    >>> priors.scores["ellipse"] > 0.95
    True
    """
    names = (methods,) if isinstance(methods, str) else tuple(methods)
    wanted = {checks.choice(name, "methods", _METHODS) for name in names}
    if not wanted:
        raise ValueError(f"`methods` is empty. Name at least one of {_METHODS}.")
    examples = checked_examples(
        images,
        masks,
        labels=labels,
        structure=structure,
        spacing=spacing,
        channel_axis=channel_axis,
    )
    row, col = np.median([example.scene.spacing for example in examples], axis=0).tolist()
    single = structure != "instances"
    with_levelset = single and wanted != {"ellipse"}
    priors = Priors(
        num_examples=len(examples),
        num_channels=examples[0].scene.num_channels,
        structure=structure or "single",
        spacing=None if spacing is None else (row, col),
        ellipses=learn_ellipses(examples) if single and "ellipse" in wanted else (),
        instances=None if single else learn_instances(examples),
        levelset=learn_levelset(examples, strong="strong" in wanted) if with_levelset else None,
    )
    if priors.outliers:
        listed = ", ".join(map(str, priors.outliers))
        warnings.warn(f"Check the mask of example {listed}: it is unlike the others.", stacklevel=4)
    return priors
