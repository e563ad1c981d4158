"""The convolution and BatchNorm kernels against plain PyTorch in float64."""

import copy

import pytest
import torch
from torch import nn
from torch.utils.data import DataLoader

from mmgait_hf.ops import winograd
from mmgait_hf.ops.activation import activate
from mmgait_hf.ops.batch_norm import normalize_and_activate
from mmgait_hf.ops.convolution import FrozenConvolution, convolve_plainly

# frames, in, out, height, width: ragged tiles, every panel width, one tile, and several blocks for each thread
SHAPES = [(3, 32, 64, 9, 11), (1, 16, 16, 3, 4), (2, 48, 96, 16, 11), (9, 64, 48, 32, 22), (5, 16, 128, 1, 7)]


@pytest.fixture(params=[1, 2], ids=["one thread", "two threads"], autouse=True)
def threads(request):
    before = torch.get_num_threads()
    torch.set_num_threads(request.param)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(before)


def assert_near(got, want):
    assert got.shape == want.shape
    assert (got - want).norm() <= 2e-5 * want.norm()


def assert_same_function(fast, plain, inputs):
    inputs = [tensor.requires_grad_() for tensor in inputs]
    got, want = fast(*inputs), plain(*(tensor.double() for tensor in inputs))
    assert_near(got, want)
    weights = torch.randn_like(got)
    for pair in zip(*(torch.autograd.grad((out * weights).sum(), inputs) for out in (got, want)), strict=True):
        assert_near(*pair)


@pytest.mark.parametrize("shape", SHAPES)
def test_winograd_forward_and_backward(shape):
    frames, channels, out_channels, *size = shape
    inputs = torch.randn(frames, channels, *size), torch.randn(out_channels, channels, 3, 3), torch.randn(out_channels)
    assert_same_function(winograd.WinogradConvolution.apply, convolve_plainly, inputs)


@pytest.mark.parametrize("slope", [None, 0.0, 0.01])
@pytest.mark.parametrize(
    ("channels", "out_channels", "size", "stride"),
    [(32, 32, 3, 1), (64, 128, 3, 2), (3, 64, 3, 1), (1, 32, 5, 1), (48, 96, 1, 1), (16, 32, 1, 2), (5, 7, 3, 1)],
)
def test_frozen_convolution(channels, out_channels, size, stride, slope):
    frames, bias = torch.randn(3, channels, 16, 11), torch.randn(out_channels)
    kernel = torch.randn(out_channels, channels, size, size)
    want = convolve_plainly(frames.double(), kernel.double(), bias.double(), stride)
    residual = 10 * torch.randn(want.shape)
    assert_near(FrozenConvolution(kernel, bias, stride, slope)(frames, residual), activate(want, residual, slope))


def test_a_broken_frame_does_not_reach_the_others():
    frames, weights = torch.randn(4, 16, 6, 6), winograd.transform_weights(torch.randn(16, 16, 3, 3))
    alone = winograd.convolve_transformed(frames[2:3], weights)
    frames[1] = torch.nan
    together = winograd.convolve_transformed(frames, weights, slope=1.0)
    assert torch.equal(together[2:3], alone)
    assert winograd.convolve_transformed(frames, weights, slope=0.0)[1].isnan().all()


@pytest.mark.parametrize("slope", [None, 0.0, 0.1])
@pytest.mark.parametrize("shape", [(4, 8, 16, 11), (3, 5, 7, 3), (2, 300, 2, 2)])
def test_training_batch_norm(shape, slope):
    norm = nn.BatchNorm2d(shape[1])
    nn.init.normal_(norm.weight), nn.init.normal_(norm.bias)
    plain = copy.deepcopy(norm).double()
    inputs = 3 + torch.randn(shape), torch.randn(shape)
    assert_same_function(
        lambda maps, residual: normalize_and_activate(maps, norm, residual, slope),
        lambda maps, residual: activate(plain(maps), residual, slope),
        inputs,
    )
    for name, buffer in norm.named_buffers():
        assert_near(buffer.double(), plain.get_buffer(name).double())
    normalize_and_activate(inputs[0], norm, None, slope).square().sum().backward()
    activate(plain(inputs[0].double()), None, slope).square().sum().backward()
    assert_near(norm.weight.grad, plain.weight.grad)
    assert_near(norm.bias.grad, plain.bias.grad)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_worker_can_still_convolve():
    convolution = FrozenConvolution(torch.randn(16, 16, 3, 3), None, 1, 0.0)
    frames = torch.randn(1, 16, 8, 8)
    want = convolution(frames)
    loader = DataLoader([frames], None, num_workers=1, collate_fn=convolution, multiprocessing_context="fork")
    assert_near(next(iter(loader)), want)


@pytest.mark.parametrize("stride", [2, 3, (2, 1)])
@pytest.mark.parametrize("channels", [2, 4, 8, 12, 16, 24])
def test_a_strided_1x1_convolution_of_few_channels_has_the_right_gradients(channels, stride):
    """PyTorch's own crashes here: below 8 channels with AVX2, and below 16 with AVX-512."""
    torch.manual_seed(0)
    frames = torch.randn(12, channels, 64, 44).contiguous(memory_format=torch.channels_last).requires_grad_()
    kernel, bias = torch.randn(16, channels, 1, 1, requires_grad=True), torch.randn(16, requires_grad=True)
    got = convolve_plainly(frames, kernel, bias, stride)
    want = torch.conv2d(frames.double(), kernel.double(), bias.double(), stride).float()
    errors, inputs = torch.randn_like(want), (frames, kernel, bias)
    ours, theirs = ([out, *torch.autograd.grad(out, inputs, errors)] for out in (got, want))
    torch.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-2)
    assert all(maps.is_contiguous(memory_format=torch.channels_last) for maps in ours[:2])
