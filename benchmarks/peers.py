"""What a user would run instead, set up as scikit-image's documentation suggests."""

import numpy as np
from scipy import ndimage as ndi
from skimage import (
    color,
    draw,
    exposure,
    feature,
    filters,
    measure,
    registration,
    segmentation,
    transform,
)

ATLAS_SHAPE = 128, 128


def grey(image, top=92):
    """In [0, 1], saturated above a percentile so that glints do not set the scale."""
    values = color.rgb2gray(image) if image.ndim == 3 else image.astype(float)
    low, high = np.percentile(values, [0.5, top])
    return np.clip((values - low) / max(high - low, 1e-12), 0, 1)


def central_object(mask):
    """The filled part nearest the middle, of whichever phase the corners hold less of."""
    radius = np.hypot(*((np.indices(mask.shape) + 0.5) / np.reshape(mask.shape, (2, 1, 1)) * 2 - 1))
    if mask[radius > 1].mean() > mask[radius < 0.5].mean():
        mask = ~mask
    parts, count = ndi.label(mask)
    votes = np.bincount(parts[radius < 0.6], minlength=count + 2)[1:]
    return ndi.binary_fill_holes(parts == votes.argmax() + 1)


def in_box(method):
    def segment(image, box):
        mask, window = np.zeros(image.shape[:2], bool), np.s_[box[0] : box[2], box[1] : box[3]]
        mask[window] = method(grey(image[window]))
        return mask

    return segment


def reduced(method):
    """Run on a copy of at most 128 pixels, the size for which the defaults are made."""

    def segment(crop):
        small = transform.rescale(crop, 128 / max(crop.shape)) if max(crop.shape) > 128 else crop
        return transform.resize(method(small).astype(float), crop.shape) > 0.5

    return segment


@in_box
@reduced
def snake(crop):
    turn = np.linspace(0, 2 * np.pi, 200, endpoint=False)
    start = np.array(crop.shape) / 2 * (1 + 0.9 * np.c_[np.sin(turn), np.cos(turn)])
    smooth = filters.gaussian(crop, max(1, min(crop.shape) / 60))
    points = segmentation.active_contour(smooth, start, alpha=0.015, beta=10, gamma=0.001)
    return draw.polygon2mask(crop.shape, points)


@in_box
@reduced
def chan_vese(crop):
    return central_object(segmentation.chan_vese(crop))


@in_box
def otsu_ransac(crop):
    """Otsu's threshold, then a robust ellipse through the outline."""
    smooth = filters.gaussian(crop, max(1, min(crop.shape) / 100))
    return robust_ellipse(central_object(smooth > filters.threshold_otsu(smooth)))


def multi_otsu_ransac(image):
    """An ellipse for each of the two brighter of three classes. Returns the inner."""
    smooth = filters.gaussian(grey(image, 99.5), max(1, min(image.shape) / 100))
    levels = filters.threshold_multiotsu(smooth)
    return [robust_ellipse(central_object(smooth > level)) for level in levels][-1]


def robust_ellipse(region):
    points = max(measure.find_contours(np.pad(region, 1), 0.5), key=len) - 1
    points, tolerance = points[:: max(1, len(points) // 40)], max(1, min(region.shape) / 150)
    model, _ = measure.ransac(points, measure.EllipseModel, 6, tolerance, max_trials=60, rng=0)
    if not model:
        return region
    rows, cols = np.indices(region.shape) - np.reshape(model.center, (2, 1, 1))
    turned = (rows + 1j * cols) * np.exp(-1j * model.theta)
    return np.hypot(turned.real / model.axis_lengths[0], turned.imag / model.axis_lengths[1]) <= 1


def random_forest(examples):
    """scikit-image's trainable segmentation, keeping the largest part."""
    from sklearn.ensemble import RandomForestClassifier

    def describe(image):
        axis, scaled = (-1, image / 255) if image.ndim == 3 else (None, grey(image, 99.5))
        return feature.multiscale_basic_features(
            scaled.astype(np.float32), sigma_min=1, channel_axis=axis, workers=1
        )

    rng, samples, answers = np.random.default_rng(0), [], []
    for image, truth in examples:
        described = describe(image)
        for answer, count in (True, 2000), (False, 4000):
            samples.append(rng.choice(described[truth == answer], count))
            answers += [answer] * count
    forest = RandomForestClassifier(50, max_depth=10, random_state=0)
    forest.fit(np.vstack(samples), answers)

    def segment(image):
        described = describe(image)
        found = forest.predict(described.reshape(-1, described.shape[-1]))
        parts, _ = ndi.label(found.reshape(image.shape[:2]))
        largest = np.bincount(parts.ravel(), minlength=2)[1:].argmax() + 1
        return ndi.binary_fill_holes(parts == largest)

    return segment


def multi_atlas(examples):
    """Warp each example onto the image by TV-L1 optical flow, and take the majority."""

    def reduced(image):
        return transform.resize(exposure.equalize_hist(grey(image, 99.5)), ATLAS_SHAPE)

    atlases = [(reduced(i), transform.resize(m.astype(float), ATLAS_SHAPE)) for i, m in examples]

    def segment(image):
        target, votes = reduced(image), []
        for atlas, mask in atlases:
            flow = registration.optical_flow_tvl1(target, atlas, attachment=5)
            votes.append(transform.warp(mask, np.indices(ATLAS_SHAPE) + flow))
        return transform.resize(np.mean(votes, axis=0), image.shape[:2]) > 0.5

    return segment


def watershed(image):
    """Otsu's threshold, parted at the peaks of the distance transform."""
    smooth = filters.gaussian(grey(image, 99.5), 1)
    mask = smooth > filters.threshold_otsu(smooth)
    mask = ndi.binary_fill_holes(~mask if mask.mean() > 0.5 else mask)
    depth = ndi.gaussian_filter(ndi.distance_transform_edt(mask), 1)
    pieces, count = ndi.label(mask)
    radius = np.median(ndi.maximum(depth, pieces, np.arange(1, count + 1)))
    peaks = feature.peak_local_max(
        depth, max(3, round(radius)), labels=pieces, exclude_border=False
    )
    seeds = np.zeros(mask.shape, int)
    seeds[tuple(peaks.T)] = np.arange(1, len(peaks) + 1)
    return segmentation.watershed(-depth, seeds, mask=mask)
