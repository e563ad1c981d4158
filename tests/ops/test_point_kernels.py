"""The point kernels against their plain versions."""

from concurrent.futures import ThreadPoolExecutor
from copy import deepcopy

import pytest
import torch
from torch import nn

from mmgait_hf.ops import neighbour_max
from mmgait_hf.ops.grouping import as_maps, as_rows, group_differences, plain_group_differences
from mmgait_hf.ops.neighbours import (
    farthest_points,
    nearest_points,
    plain_farthest_points,
    plain_nearest_points,
    take_points,
)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


@pytest.fixture(params=["scattered", "repeated", "grid", "one point"])
def points(request):
    scattered = torch.randn(3, 101, 4)
    return {
        "scattered": scattered,
        "repeated": scattered[:, torch.randint(9, (101,))],
        "grid": scattered.mul(2).round(),
        "one point": torch.zeros_like(scattered),
    }[request.param]


@pytest.mark.parametrize("count", [1, 40, 120])
def test_farthest_points(points, count):
    assert torch.equal(farthest_points(points, count), plain_farthest_points(points, count))


def test_sampling_a_sample_gives_its_first_points(points):
    sample = take_points(points, farthest_points(points, 60))
    assert torch.equal(take_points(sample, farthest_points(sample, 30)), sample[:, :30])


@pytest.mark.parametrize("count", [1, 16, 101])
def test_nearest_points(points, count):
    centres = points[:, :37]

    def distances(indices):
        return (take_points(points, indices) - centres[:, :, None])[..., :3].norm(dim=3).sort().values

    nearest = nearest_points(points, centres, count)
    assert (nearest.sort().values.diff() > 0).all()
    torch.testing.assert_close(distances(nearest), distances(plain_nearest_points(points, centres, count)))


def test_indices_stay_in_range_when_points_are_not_finite():
    points = torch.randn(2, 20, 3)
    points[0], points[1, ::2] = -torch.nan, torch.inf
    for indices in (farthest_points(points, 10), nearest_points(points, points, 15)):
        assert indices.min() >= 0 and indices.max() < 20


def test_concurrent_threads():
    clouds = torch.randn(8, 4, 300, 3)
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda points: nearest_points(points, points, 8), clouds))
    assert all(torch.equal(got, nearest_points(points, points, 8)) for got, points in zip(results, clouds, strict=True))


def test_group_differences():
    inputs = torch.randn(3, 20, 7, requires_grad=True), torch.randn(3, 6, 7, requires_grad=True)
    nearest, gradient = torch.randint(20, (3, 6, 5)), torch.randn(3, 6, 5, 7)
    got, want = group_differences(*inputs, nearest), plain_group_differences(*inputs, nearest)
    assert torch.equal(got, want)
    torch.testing.assert_close(torch.autograd.grad(got, inputs, gradient), torch.autograd.grad(want, inputs, gradient))


@pytest.mark.parametrize("chunk_values", [200, 2**20])
def test_fused_neighbour_max(monkeypatch, chunk_values):
    monkeypatch.setattr(neighbour_max, "_CHUNK_VALUES", chunk_values)
    fused = nn.Sequential(nn.Conv2d(6, 11, 1), nn.BatchNorm2d(11))
    nn.init.normal_(fused[1].weight)  # of both signs
    plain = deepcopy(fused).double()
    pairs, gradient = torch.randn(14, 5, 6).add(3).requires_grad_(), torch.randn(14, 11)

    got = neighbour_max.fused_neighbour_max(pairs, *fused)
    want = neighbour_max.plain_neighbour_max(as_rows(plain(as_maps(pairs.double())), 14, 5))
    torch.testing.assert_close(
        (got, torch.autograd.grad(got, [pairs, *fused.parameters()], gradient), fused.state_dict()),
        (want, torch.autograd.grad(want, [pairs, *plain.parameters()], gradient), plain.state_dict()),
        atol=1e-4,
        rtol=1e-4,
        check_dtype=False,
    )
