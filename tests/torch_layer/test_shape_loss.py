"""The shape loss."""

import naive_dual
import numpy as np
import pytest

torch = pytest.importorskip("torch")

from varseg.torch import shape_loss  # noqa: E402


def ellipse_logits(shear=0.5, size=1.0):
    rows, cols = torch.arange(48.0)[:, None] - 22.4, torch.arange(56.0) - 29.7
    return 8 * (size - torch.hypot(rows / 12, (cols + shear * rows) / 17))[None, None]


def noise(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0))


TARGET = ellipse_logits() > 0


def test_follows_the_formula():
    logits = noise(*TARGET.shape)
    down, across = naive_dual.gradient(logits[0, 0].sigmoid().numpy())
    t_down, t_across = naive_dual.field(TARGET[0, 0].float().numpy(), "ellipse", 0)
    expected = abs(down * t_down + across * t_across) / np.sqrt(down**2 + across**2 + 1e-6)
    found = shape_loss(logits, TARGET, reduction="none")
    np.testing.assert_allclose(found[0], expected, atol=1e-4)
    torch.testing.assert_close(shape_loss(logits, TARGET[:, 0]), found.mean())
    torch.testing.assert_close(shape_loss(logits, TARGET, reduction="sum"), found.sum())


def test_judges_shape_and_not_size():
    wrong = shape_loss(ellipse_logits(shear=-0.5), TARGET)
    for size in 0.7, 1, 1.3:
        assert shape_loss(ellipse_logits(size=size), TARGET) < wrong / 5


def test_classes_add_up():
    logits, labels = noise(1, 3, 48, 56), TARGET.long() + (ellipse_logits(size=0.5) > 0)
    apart = sum(shape_loss(logits.softmax(1)[:, [k]].logit(), labels == k) for k in (1, 2))
    torch.testing.assert_close(shape_loss(logits, labels, ellipse_class=(1, 2)), apart)


def test_flat_predictions_and_empty_targets_cost_nothing():
    for logits, target in (torch.zeros(TARGET.shape), TARGET), (ellipse_logits(), TARGET * 0):
        loss = shape_loss(logits.requires_grad_(), target)
        loss.backward()
        assert loss == 0
        assert not logits.grad.any()


def test_gradcheck():
    logits, target = noise(1, 2, 6, 7).double().requires_grad_(), TARGET[..., ::8, ::8]
    assert torch.autograd.gradcheck(lambda x: shape_loss(x, target), logits)


@pytest.mark.filterwarnings("ignore::DeprecationWarning:torch")
def test_under_autocast_and_compilation():
    logits = ellipse_logits().bfloat16()
    compiled = torch.compile(shape_loss, fullgraph=True, backend="aot_eager")
    with torch.autocast("cpu"):
        found = compiled(logits, TARGET)
    torch.testing.assert_close(found, shape_loss(logits.float(), TARGET))


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("logits", TARGET, TypeError),
        ("target", TARGET.numpy(), TypeError),
        ("target", TARGET[0, 0], ValueError),
        ("target", TARGET.to("meta"), ValueError),
        ("ellipse_class", 1, ValueError),
        ("min_slope", 0, ValueError),
        ("reduction", "max", ValueError),
    ],
)
def test_bad_input_is_named(name, value, error):
    with pytest.raises(error, match=f"`{name}`"):
        shape_loss(**{"logits": ellipse_logits(), "target": TARGET, name: value})
