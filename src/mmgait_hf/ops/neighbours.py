"""Farthest-point sampling and nearest-neighbour search, in clouds of (frames, points, 3 or more)."""

import numpy as np
import torch
from numba import njit, prange
from torch import Tensor

from mmgait_hf.ops.jit import jit
from mmgait_hf.ops.threads import kernel_threads, kernels_apply

_QUERIES_PER_TASK = 32


def farthest_points(points: Tensor, count: int) -> Tensor:
    """(frames, count) indices: point 0, then always the one farthest from those chosen. The lowest index wins a tie."""
    if not kernels_apply(points):
        return plain_farthest_points(points, count)
    with kernel_threads():
        return torch.from_numpy(_farthest(_axes(points), count))


def nearest_points(points: Tensor, centres: Tensor, count: int) -> Tensor:
    """The (frames, centres, count) indices of each centre's nearest points, in no particular order."""
    if not kernels_apply(points, centres) or count > points.shape[1]:
        return plain_nearest_points(points, centres, count)
    with kernel_threads():
        return torch.from_numpy(_nearest(_axes(points), _axes(centres), count))


def take_points(values: Tensor, indices: Tensor) -> Tensor:
    """Each frame's rows of (frames, points, channels), for indices of (frames, ...)."""
    rows = values.gather(1, indices.flatten(1)[..., None].expand(-1, -1, values.shape[2]))
    return rows.unflatten(1, indices.shape[1:])


def plain_farthest_points(points: Tensor, count: int) -> Tensor:
    xyz = points.detach()[..., :3]
    gaps = torch.full_like(xyz[..., 0], torch.inf)
    chosen = [torch.zeros_like(gaps[:, :1], dtype=torch.long)]
    for _ in range(count - 1):
        gaps = torch.minimum(gaps, (xyz - take_points(xyz, chosen[-1])).square().sum(2))
        chosen.append(gaps.argmax(1, keepdim=True))
    return torch.cat(chosen, 1)


def plain_nearest_points(points: Tensor, centres: Tensor, count: int) -> Tensor:
    # Differences, not a matrix product, whose rounding under autocast would pick other neighbours.
    x, y, z = ((centres[:, :, None, axis] - points[:, None, :, axis]).detach().square() for axis in range(3))
    return (x + y + z).topk(count, largest=False, sorted=False).indices


def _axes(points: Tensor) -> np.ndarray:
    """(frames, 3, points), so that loops over points vectorise."""
    return points.detach()[..., :3].mT.contiguous().numpy()


@njit(inline="always")
def _squared_distances(axes: np.ndarray, x: float, y: float, z: float, out: np.ndarray) -> None:
    for point in range(len(out)):
        dx, dy, dz = axes[0, point] - x, axes[1, point] - y, axes[2, point] - z
        out[point] = dx * dx + dy * dy + dz * dz


@jit(parallel=True)
def _farthest(axes: np.ndarray, count: int) -> np.ndarray:
    chosen = np.empty((len(axes), count), np.int64)
    for frame in prange(len(axes)):
        _sample_frame(axes[frame], chosen[frame])
    return chosen


@jit()
def _sample_frame(axes: np.ndarray, chosen: np.ndarray) -> None:
    distances = np.empty(axes.shape[1], np.float32)
    # Floats that are not negative sort as their bits do, and integer maxima vectorise.
    bits, gaps = distances.view(np.uint32), np.full(len(distances), 2**32 - 1, np.uint32)
    latest = 0
    for slot in range(len(chosen)):
        chosen[slot] = latest
        _squared_distances(axes, axes[0, latest], axes[1, latest], axes[2, latest], distances)
        widest = np.uint32(0)
        for point in range(len(gaps)):
            gaps[point] = min(gaps[point], bits[point])
            widest = max(widest, gaps[point])
        latest = 0
        while gaps[latest] != widest:
            latest += 1


@jit(parallel=True)
def _nearest(axes: np.ndarray, centres: np.ndarray, count: int) -> np.ndarray:
    frames, _, queries = centres.shape
    nearest = np.empty((frames, queries, count), np.int64)
    tasks = -(-queries // _QUERIES_PER_TASK)
    for task in prange(frames * tasks):
        frame, first = divmod(np.intp(task), tasks)
        distances, found = np.empty(axes.shape[2], np.float32), np.empty(axes.shape[2] + 1, np.int64)
        for query in range(first * _QUERIES_PER_TASK, min((first + 1) * _QUERIES_PER_TASK, queries)):
            x, y, z = centres[frame, 0, query], centres[frame, 1, query], centres[frame, 2, query]
            _squared_distances(axes[frame], x, y, z, distances)
            _select_smallest(distances.view(np.uint32), count, found)
            for slot in range(count):
                nearest[frame, query, slot] = found[slot]
    return nearest


@jit()
def _select_smallest(keys: np.ndarray, count: int, found: np.ndarray) -> None:
    """Start ``found`` with the indices of the smallest keys. Counting, bit by bit, finds their bound without a sort."""
    bound = np.uint32(0)
    for bit in range(31, -1, -1):
        trial, below = np.uint32(bound | (1 << bit)), np.int32(0)
        for point in range(len(keys)):
            below = np.int32(below + (keys[point] < trial))
        if below <= count:
            bound = trial
        if below == count:
            break
    size = 0
    for point in range(len(keys)):
        if keys[point] < bound:
            found[size] = point
            size += 1
    for point in range(len(keys)):  # keys that tie at the bound take the places that are left
        if size == count:
            break
        if keys[point] == bound:
            found[size] = point
            size += 1
