"""The fused convolution of pose models against the plain one, and that against each walk alone."""

import pytest
import torch
from torch.nn import functional as F

from mmgait_hf.ops.joint_convolution import activate, convolve_fused, convolve_plainly, mix_joints
from mmgait_hf.ops.simd import REGISTER_FLOATS

LENGTHS = (1, 12, 2, 7)
needs_kernels = pytest.mark.skipif(not REGISTER_FLOATS, reason="this processor runs the plain version")


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(("taps", "stride"), [(9, 1), (9, 2), (1, 2)])
def test_ragged_walks_do_not_read_each_other(taps, stride):
    values, kernel, bias = torch.randn(sum(LENGTHS), 17, 3), torch.randn(5, 3, taps), torch.randn(5)
    alone = [F.conv1d(walk.permute(1, 2, 0), kernel, bias, stride, taps // 2) for walk in values.split(LENGTHS)]
    want = torch.cat(alone, 2).permute(2, 0, 1)
    torch.testing.assert_close(convolve_plainly(values, LENGTHS, kernel, bias, stride), want, atol=1e-5, rtol=1e-5)


@needs_kernels
@pytest.mark.parametrize(("taps", "stride"), [(1, 1), (9, 1), (9, 2), (1, 2)])
@pytest.mark.parametrize(
    ("joints", "channels", "activation"), [(17, 4, None), (12, 86, "mish"), (17, 128, "relu"), (7, 33, "mish")]
)
def test_fused_equals_plain(taps, stride, joints, channels, activation):
    values, kernel = torch.randn(sum(LENGTHS), joints, 10), torch.randn(channels, 10, taps)
    scale, shift = torch.randn(2, channels)
    plain = convolve_plainly(values, LENGTHS, kernel, torch.zeros(channels), stride) * scale + shift
    for residual in (None, torch.randn_like(plain)):
        fused = convolve_fused(values, LENGTHS, kernel, scale, shift, stride, residual, activation)
        torch.testing.assert_close(fused, activate(plain, residual, activation), atol=3e-5, rtol=1e-5)


@needs_kernels
def test_fused_mish_holds_over_the_whole_range():
    values = torch.cat([torch.linspace(-40, 40, 1696), torch.tensor([-1e30, 1e30, 1e-20, torch.nan])]).view(100, 17, 1)
    fused = convolve_fused(values, [100], torch.ones(1, 1, 1), torch.ones(1), torch.zeros(1), activation="mish")
    torch.testing.assert_close(fused, F.mish(values), atol=1e-7, rtol=2e-6, equal_nan=True)


@needs_kernels
def test_fused_refuses_shapes_that_it_would_overrun():
    with pytest.raises(ValueError, match="do not fit"):
        convolve_fused(torch.ones(3, 17, 2), [4], torch.ones(1, 2, 1), torch.ones(1), torch.zeros(1))


@pytest.mark.parametrize(("matrices", "joints", "channels"), [(1, 17, 5), (4, 17, 128), (4, 12, 1), (1, 12, 33)])
def test_mixing_equals_the_plain_product(matrices, joints, channels):
    weights, values = torch.randn(matrices, 3 * joints, joints), torch.randn(4, joints, channels)
    with torch.no_grad():
        torch.testing.assert_close(mix_joints(weights, values), (weights @ values).view(4, joints, -1))
