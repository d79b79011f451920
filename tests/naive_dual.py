"""Algorithm 1 as a plain float32 NumPy and SciPy transcription."""

import numpy as np
from scipy import ndimage as ndi
from scipy.special import expit, softmax

TAPS = np.exp(-(np.arange(-2, 3) ** 2) / 50)
TAPS /= TAPS.sum()


def blur(u):
    return ndi.convolve1d(ndi.convolve1d(u, TAPS, axis=-1), TAPS, axis=-2)


def field(u, shape, moment_floor):
    weight = np.maximum(u - np.float32(moment_floor), 0)
    weight /= weight.sum()
    rows, cols = (np.arange(side, dtype=np.float32) for side in u.shape)
    per_row, per_col = weight.sum(1), weight.sum(0)
    dr, dc = rows - per_row @ rows, cols - per_col @ cols
    srr, src, scc = per_row @ dr**2, dr @ weight @ dc, per_col @ dc**2
    dr = dr[:, None]
    if shape == "star":
        down, across = np.broadcast_arrays(-dr, -dc)
    else:
        down, across = srr * dc - src * dr, src * dc - scc * dr
    length = np.sqrt(down**2 + across**2) + np.float32(1e-6)
    return down / length, across / length


def gradient(u):
    down, across = np.zeros_like(u), np.zeros_like(u)
    down[:-1], across[:, :-1] = u[1:] - u[:-1], u[:, 1:] - u[:, :-1]
    return down, across


def divergence(down, across):
    result = np.zeros_like(down)
    result[:-1] += down[:-1]
    result[1:] -= down[:-1]
    result[:, :-1] += across[:, :-1]
    result[:, 1:] -= across[:, :-1]
    return result


def dual_ascent(
    scores, steps, shape="ellipse", classes=(0,), eps=1.0, smoothing=1.0, tau=1.0, moment_floor=0.25
):
    """Probabilities for (I, M, N) scores; a single plane takes the sigmoid."""

    def normalise(logits):
        return expit(logits / eps) if len(scores) == 1 else softmax(logits / eps, axis=0)

    u = normalise(scores)
    q = {label: np.zeros_like(scores[0]) for label in (classes if shape else ())}
    for _ in range(steps):
        logits = scores - smoothing * blur(1 - 2 * u)
        for label in q:
            down, across = field(u[label], shape, moment_floor)
            du_down, du_across = gradient(u[label])
            q[label] = q[label] - tau * (down * du_down + across * du_across)
            if shape == "star":
                q[label] = np.maximum(q[label], 0)
            logits[label] -= divergence(q[label] * down, q[label] * across)
        u = normalise(logits)
    return u
