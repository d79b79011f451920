"""Algorithm 1 as a plain PyTorch transcription, which autograd differentiates."""

import torch
from torch.nn.functional import pad

TAPS = torch.softmax(-(torch.arange(-2.0, 3, dtype=torch.float64) ** 2) / 50, 0).tolist()


def blur(u):
    """Shifted sums, since a convolution with one channel is slower on the CPU."""
    for dim in -2, -1:
        size = u.shape[dim]
        ends = u.narrow(dim, 0, 2).flip(dim), u.narrow(dim, size - 2, 2).flip(dim)
        mirrored = torch.cat([ends[0], u, ends[1]], dim)
        u = TAPS[0] * mirrored.narrow(dim, 0, size)
        for shift in range(1, 5):
            u = u.add(mirrored.narrow(dim, shift, size), alpha=TAPS[shift])
    return u


def gradient(u):
    return pad(u.diff(dim=-2), (0, 0, 0, 1)), pad(u.diff(dim=-1), (0, 1))


def divergence(down, across):
    down, across = pad(down[..., :-1, :], (0, 0, 1, 1)), pad(across[..., :-1], (1, 1))
    return down.diff(dim=-2) + across.diff(dim=-1)


def ellipse(u, moment_floor, previous):
    """The centre, Srr, Src and Scc of each plane; `previous` for a plane with no mass."""
    weight = torch.relu(u - moment_floor)
    rows, cols = (torch.arange(side, dtype=u.dtype) for side in u.shape[-2:])
    per_row, per_col = weight.sum(-1), weight.sum(-2)
    found = per_row.sum(-1) >= 1e-6
    mass = per_row.sum(-1).where(found, 1)
    row, col = per_row @ rows / mass, per_col @ cols / mass
    dr, dc = rows - row[..., None], cols - col[..., None]
    srr, scc = (per_row * dr**2).sum(-1) / mass, (per_col * dc**2).sum(-1) / mass
    src = (dr[..., None, :] @ weight @ dc[..., None])[..., 0, 0] / mass
    size = srr + scc + 1e-6
    new = torch.stack([row, col, srr / size, src / size, scc / size], -1)
    return new.where(found[..., None], previous)


def field(ellipses, shape):
    row, col, srr, src, scc = ellipses[..., None, None].unbind(-3)
    dr, dc = torch.arange(shape[0])[:, None] - row, torch.arange(shape[1]) - col
    down, across = srr * dc - src * dr, src * dc - scc * dr
    unit = torch.rsqrt(down**2 + across**2 + 1e-12)
    return down * unit, across * unit


def eager_prior(
    scores,
    num_iter,
    ellipse_class=(-1,),
    eps=1.0,
    smoothing=1.0,
    step_size=1.0,
    moment_floor=0.25,
    detach_moments=False,
):
    _, count, rows, cols = scores.shape
    classes = torch.tensor(ellipse_class) % count
    ellipses = scores.new_tensor([(rows - 1) / 2, (cols - 1) / 2, 1, 0, 1])
    logits, q = scores / eps, 0
    for _ in range(num_iter):
        u = logits.sigmoid() if count == 1 else logits.softmax(1)
        constrained = u if count == 1 else u[:, classes]
        ellipses = ellipse(
            constrained.detach() if detach_moments else constrained, moment_floor, ellipses
        )
        down, across = field(ellipses, (rows, cols))
        du_down, du_across = gradient(constrained)
        q = q - step_size * (down * du_down + across * du_across)
        logits = scores - smoothing * blur(1 - 2 * u)
        pull = divergence(q * down, q * across)
        logits = (logits - pull if count == 1 else logits.index_add(1, classes, -pull)) / eps
    return logits
