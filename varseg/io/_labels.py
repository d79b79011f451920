"""Turns the pixels of a mask, however it was painted and saved, into a region or labels."""

from itertools import product

import numpy as np

from varseg._core.types import Array, Mask
from varseg.io._source import FileFault, Frame, is_grey

FAINTEST = 32
"""Values below this are labels or compression noise, never the paint of a blurred mask."""

BLURRED = (
    "has more than two levels, blurred by compression or smoothing, so its labels are unclear. "
    "If it is a mask, save it as PNG without smoothing."
)


def interpret(frame: Frame, has_channels: bool, is_lossy: bool) -> tuple[Array, Mask | None]:
    """The labels as stored, and the one region that they amount to, if they do."""
    values, alpha, indices = frame
    colours = values if has_channels else values[..., None]
    if not np.isfinite(colours).all():
        raise FileFault("has NaN or infinite values, so it is not a mask.")
    if alpha is not None and alpha.min() <= alpha.max() / 2 and alpha.any():
        painted = alpha > alpha.max() / 2
        if np.ptp(colours[painted].astype(float), axis=0).max() <= _noise(colours, alpha):
            return painted if indices is None else indices, painted
        colours = colours * painted[..., None]
    if indices is not None:
        return _from_palette(indices, colours)
    return _from_pixels(colours, is_lossy)


def _from_pixels(colours: Array, is_lossy: bool) -> tuple[Array, Mask | None]:
    if is_grey(colours):
        return _from_grey(colours[..., 0], is_lossy)
    return _from_colours(colours, is_lossy)


def _noise(colours: Array, alpha: Array) -> float:
    """Editors that premultiply alpha round the colour of half-covered pixels."""
    return 0.02 * float(colours.max()) if len(_levels(alpha)[0]) > 2 else 0.0


def _from_grey(grey: Array, is_lossy: bool) -> tuple[Array, Mask | None]:
    low, high = grey.min(), grey.max()
    is_whole = grey.dtype.kind != "f" or np.array_equal(grey, np.rint(grey))
    if is_lossy and 0 < high < FAINTEST:
        raise FileFault(f"has values of at most {high}, which JPEG cannot keep. Save it as PNG.")
    if low == high:
        return grey, grey != 0
    if ((grey == low) | (grey == high)).all():
        # Classes numbered 1 and 2 do not say which is the object.
        is_classes = is_whole and low > 0 and high < FAINTEST
        return grey, None if is_classes else _not_inverted(grey == high, high)
    if (high >= FAINTEST or not is_whole) and (region := _soft_region(grey, is_lossy)) is not None:
        return region, _not_inverted(region, high)
    if is_lossy or not is_whole or (FAINTEST <= high <= 255 and _is_blurred(grey)):
        raise FileFault(BLURRED)
    return grey, None


def _from_colours(colours: Array, is_lossy: bool) -> tuple[Array, Mask | None]:
    """Each colour is a label, numbered in the order of (R, G, B), after the background."""
    codes = np.zeros(colours.shape[:-1], np.intp)
    for channel in np.moveaxis(colours, -1, 0):
        levels = _levels(channel)[0]
        codes = codes * len(levels) + np.searchsorted(levels, channel)
        codes = np.searchsorted(_levels(codes)[0], codes)
    table = np.zeros((codes.max() + 1, colours.shape[-1]), np.float32)
    table[codes] = colours
    counts = np.bincount(codes.ravel())
    ground = _background(table, counts, np.bincount(_border(codes), minlength=len(table)))
    labels = np.where(codes == ground, 0, codes + (codes < ground))
    if len(table) <= 2:
        return labels, labels > 0
    if not is_lossy and not _is_blurred(labels):
        return labels, None
    # One paint, blurred: every colour then lies near the line from the background to it.
    offsets = table - table[ground]
    reach = np.linalg.norm(offsets, axis=1)
    paint = offsets[np.argmax(counts * (reach > reach.max() / 3))]
    share = offsets @ paint / (paint @ paint)
    stray = np.linalg.norm(offsets - share[:, None] * paint, axis=1) > np.linalg.norm(paint) / 3
    region = _soft_region(np.rint(255 * share.clip(0, 1)).astype(np.uint8)[codes], is_lossy=True)
    if region is None or _thick(stray[codes]).any():
        raise FileFault(BLURRED)
    return region, region


def _background(table: Array, counts: Array, on_border: Array) -> int:
    """Black, unless there is none or white fills the border; else what most of the border has."""
    commonest = int(np.argmax(on_border))
    is_white = table[commonest].min() >= 250 and on_border[commonest] == on_border.sum()
    has_black = not table[0].any() and counts[0] > 0
    is_dark = table[commonest].max() < FAINTEST
    return 0 if has_black and not is_white and not (is_dark and on_border[0] == 0) else commonest


def _from_palette(indices: Array, colours: Array) -> tuple[Array, Mask | None]:
    """Index 0 is the background, unless an optimiser has moved black elsewhere."""
    used = _levels(indices)[0].tolist()
    is_black = np.asarray(~colours.any(axis=-1))
    if len(used) == 1:
        return indices, (indices != 0) | (colours.min(axis=-1) == 255)
    # ImageJ saves its masks as 0 and 255, and may show 255 as black.
    is_reordered = (
        used[0] == 0
        and used != [0, 255]
        and not is_black[indices == 0].any()
        and (is_black.any() if len(used) == 2 else _border(is_black).mean() > 0.5)
    )
    if is_reordered or _is_blurred(indices):
        return _from_pixels(colours, is_lossy=False)
    return indices, indices != 0 if len(used) == 2 and used[0] == 0 else None


def _soft_region(grey: Array, is_lossy: bool) -> Mask | None:
    """The brighter of two levels, if all other values are only the blur or ringing of its edge."""
    levels, counts = _levels(grey)
    levels = levels.astype(float)
    is_upper = levels > (levels[0] + levels[-1]) / 2
    ground, paint = (levels[np.argmax(counts * side)] for side in (~is_upper, is_upper))
    margin = (paint - ground) / 5
    middle = (grey > ground + margin) & (grey < paint - margin)
    is_soft = middle.mean() < 0.25 and all(
        counts[abs(levels - peak) <= margin / 4].sum() > counts[side].sum() / 5
        for peak, side in ((ground, ~is_upper), (paint, is_upper))
    )
    if is_lossy:
        is_soft = is_soft and _thick(middle).sum() <= middle.sum() / 5
    elif is_soft:  # Further labels would be flat inside.
        flat, between = _flat(grey), (grey != ground) & (grey != paint)
        is_soft = (
            (flat & middle).sum() <= middle.sum() / 100
            and (flat & between).sum() <= between.sum() / 4
            and _is_blurred(grey)
        )
    return np.asarray(grey > (ground + paint) / 2) if is_soft else None


def _is_blurred(labels: Array) -> bool:
    """Whether most values occur only in slivers against others, rather than as small objects."""
    levels = _levels(labels)[0]
    solid = np.union1d(_levels(labels[_flat(labels) | (labels == levels[0])])[0], levels[-1:])
    if len(levels) <= 2 * len(solid) or len(levels) == labels.size:
        return False
    slivers = ~np.isin(labels, solid)
    pressed = np.zeros_like(slivers)
    for axis, shift in product((-2, -1), (-1, 1)):
        beside = np.roll(labels, shift, axis)
        pressed |= (beside != labels) & (beside != levels[0])
    return bool((slivers & pressed).sum() > slivers.sum() / 4)


def _not_inverted(region: Mask, paint: float) -> Mask:
    if paint >= 250 and _border(region).mean() > 0.75 and not region.all():
        raise FileFault(
            "is white along most of its edge, so the object may be the black part or the white. "
            "Save it with a white object on black."
        )
    return region


def _levels(values: Array) -> tuple[Array, Array]:
    """The distinct values, and how often each occurs."""
    if values.dtype.kind in "iu" and values.min() >= 0 and values.max() < 2**16:
        counts = np.bincount(values.ravel().astype(np.intp, copy=False))
        return np.flatnonzero(counts), counts[counts > 0]
    return np.unique(values, return_counts=True)


def _flat(values: Array) -> Mask:
    """Pixels that equal their four neighbours."""
    flat = np.zeros(values.shape, bool)
    inner = values[..., 1:-1, 1:-1]
    flat[..., 1:-1, 1:-1] = (
        (inner == values[..., :-2, 1:-1])
        & (inner == values[..., 2:, 1:-1])
        & (inner == values[..., 1:-1, :-2])
        & (inner == values[..., 1:-1, 2:])
    )
    return flat


def _thick(region: Mask, depth: int = 2) -> Mask:
    """What lies more than `depth` pixels inside a region."""
    for _ in range(depth):
        region = region & _flat(region)
    return region


def _border(values: Array) -> Array:
    return np.concatenate([values[..., [0, -1], :].ravel(), values[..., [0, -1]].ravel()])
