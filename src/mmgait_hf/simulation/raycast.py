"""What a grid of rays sees of a moving figure. In a sensor's frame x is right, y down and z forward."""

from dataclasses import dataclass

import numpy as np

from mmgait_hf.ops.jit import jit
from mmgait_hf.sensors.align import Box
from mmgait_hf.simulation.figure import Figure
from mmgait_hf.simulation.motion import Motion
from mmgait_hf.simulation.person import Material

_MARGIN = 7
_TRIM = int(Material.TRIM)


@dataclass(frozen=True)
class Grid:
    """A sensor's rays, ``step`` apart around its axis: on a plane for a camera, or by angle if it is ``spinning``."""

    step: tuple[float, float]
    spinning: bool = False

    def locate(self, points: np.ndarray) -> np.ndarray:
        """The fractional column and row at which (..., 3) points appear."""
        x, y, z = np.moveaxis(points, -1, 0)
        place = (np.arctan2(x, z), np.arctan2(y, np.hypot(x, z))) if self.spinning else (x / z, y / z)
        return np.stack(place, axis=-1) / self.step

    def rays(self, columns: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """``(right, bend, down)``: the ray of a column and a row points along ``(right, bend * down, 1)``."""
        across, down = columns * self.step[0], rows * self.step[1]
        if self.spinning:
            return np.tan(across), 1 / np.cos(across), np.tan(down)
        return across, np.ones_like(across), down


@dataclass(frozen=True)
class Sight:
    """For each frame, a window of the grid that holds the whole figure. Images are (frames, height, width)."""

    grid: Grid
    corners: np.ndarray
    """The column and row of each window's top left ray."""
    depth: np.ndarray
    """Metres along the sensor's axis; infinite where the ray missed."""
    materials: np.ndarray
    lighting: np.ndarray
    """The cosine between the surface's normal and the light."""

    def points(self, frames: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Where the rays at these places in the windows hit."""
        right, bend, down = self.grid.rays(columns + self.corners[frames, 0], rows + self.corners[frames, 1])
        return np.stack([right, bend * down, np.ones_like(right)], axis=-1) * self.depth[frames, rows, columns, None]

    def field(self) -> tuple[Box, list[Box]]:
        """The part of the grid that spans every window, and each window's place in it."""
        height, width = self.depth.shape[1:]
        first, spread = self.corners.min(0), np.ptp(self.corners, axis=0)
        windows = [Box(left, top, width, height) for left, top in (self.corners - first).tolist()]
        return Box(*first.tolist(), *np.add(spread, (width, height)).tolist()), windows


def look(figure: Figure, motion: Motion, grid: Grid, light: tuple[float, ...] = (0.0, 0.0, -1.0)) -> Sight:
    """Cast the grid's rays at a motion given in the sensor's frame. ``light`` points to the lamp."""
    bones = motion.axes[:, figure.bones]
    starts = motion.origins[:, figure.bones] + (bones @ figure.origins[..., None])[..., 0]
    axes = bones @ figure.axes
    low, high = _bounds(figure, starts, axes, grid)
    corners = low.min(axis=1) - _MARGIN
    width, height = (high.max(axis=1) + _MARGIN - corners).max(axis=0)
    boxes = np.concatenate([low - corners[:, None], high - corners[:, None]], axis=-1)
    rays = grid.rays(corners[:, :1] + np.arange(width), corners[:, 1:] + np.arange(height))

    # Each solid's axes are perpendicular, so scaling their transpose inverts them.
    inverses = np.ascontiguousarray((axes / (axes**2).sum(axis=-2, keepdims=True)).swapaxes(-1, -2))
    eyes = -(inverses @ starts[..., None])[..., 0]
    shape = (len(motion), height, width)
    images = np.full(shape, np.inf, np.float32), np.zeros(shape, np.uint8), np.zeros(shape, np.float32)
    solids = figure.lengths, figure.tapers, figure.stripes, figure.materials
    _cast(images, rays, boxes, inverses, eyes, solids, np.divide(light, np.linalg.norm(light)))
    return Sight(grid, corners, *images)


def _bounds(figure: Figure, starts: np.ndarray, axes: np.ndarray, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The first and past-the-last column and row that each solid can cover: those of its two end caps."""
    centres = np.stack([starts, starts + axes[..., 2] * figure.lengths[:, None]])
    sizes = np.stack([np.ones_like(figure.tapers), figure.tapers])[:, None, :, None]
    slopes = centres[..., :2] / centres[..., 2:]
    spans = axes[..., :2, :] - slopes[..., None] * axes[..., 2:, :]
    reach = 1.05 * sizes * np.sqrt(np.einsum("...i,...i", spans, spans)) / centres[..., 2:] / grid.step
    places = grid.locate(centres)
    return np.ceil((places - reach).min(0) - 0.25).astype(int), np.ceil((places + reach).max(0) + 0.25).astype(int)


@jit(error_model="numpy", fastmath={"contract"})
def _enter(a: float, half_b: float, c: float) -> float:
    """Where a ray enters a quadric, or NaN if it misses."""
    discriminant = half_b * half_b - a * c
    return (-half_b - np.sqrt(discriminant)) / a if discriminant >= 0 else np.nan


@jit(error_model="numpy", fastmath={"contract"})
def _cast(
    images: tuple[np.ndarray, ...],
    rays: tuple[np.ndarray, ...],
    boxes: np.ndarray,
    inverses: np.ndarray,
    eyes: np.ndarray,
    solids: tuple[np.ndarray, ...],
    light: np.ndarray,
) -> None:
    """Intersect each solid, in its own axes, with the rays inside its box: two balls and the cone that touches both."""
    depth, seen, lighting = images
    right, bend, down = rays
    lengths, tapers, stripes, materials = solids
    for frame in range(boxes.shape[0]):
        for solid in range(boxes.shape[1]):
            # Scalars stay in registers; array elements would be read again after every write to an image.
            m, length, taper = inverses[frame, solid], lengths[solid], tapers[solid]
            xu, xv, xw = m[0, 0], m[0, 1], m[0, 2]
            yu, yv, yw = m[1, 0], m[1, 1], m[1, 2]
            zu, zv, zw = m[2, 0], m[2, 1], m[2, 2]
            ox, oy, oz = eyes[frame, solid, 0], eyes[frame, solid, 1], eyes[frame, solid, 2]
            lx, ly, lz = light[0], light[1], light[2]
            bands, material = stripes[solid], materials[solid]
            slope = (1 - taper) / length
            flare, girth, offset = 1 / (1 - slope * slope), 1 - slope * oz, ox * ox + oy * oy
            first, last = np.uint64(boxes[frame, solid, 0]), np.uint64(boxes[frame, solid, 2])
            rights, bends = right[frame], bend[frame]
            for row in range(boxes[frame, solid, 1], boxes[frame, solid, 3]):
                fall, depths, shades, kinds = (
                    down[frame, row],
                    depth[frame, row],
                    lighting[frame, row],
                    seen[frame, row],
                )
                for column in range(first, last):
                    u, v = rights[column], bends[column] * fall
                    dx, dy, dz = xu * u + xv * v + xw, yu * u + yv * v + yw, zu * u + zv * v + zw
                    a, b, rise = dx * dx + dy * dy, ox * dx + oy * dy, slope * dz
                    t = _enter(a - flare * rise * rise, b + flare * girth * rise, offset - flare * girth * girth)
                    if np.isnan(t):  # both balls lie inside the endless cone
                        continue
                    z = oz + t * dz
                    normal_z = flare * slope * (1 - slope * z)
                    if not slope <= z <= length + slope * taper:
                        t = _enter(a + dz * dz, b + oz * dz, offset + oz * oz - 1)
                        far = _enter(a + dz * dz, b + (oz - length) * dz, offset + (oz - length) ** 2 - taper * taper)
                        centre = 0.0
                        if far < t or np.isnan(t):
                            t, centre = far, length
                        z = oz + t * dz
                        normal_z = z - centre
                    if t < depths[column]:
                        x, y = ox + t * dx, oy + t * dy
                        nx = xu * x + yu * y + zu * normal_z
                        ny = xv * x + yv * y + zv * normal_z
                        nz = xw * x + yw * y + zw * normal_z
                        depths[column] = t
                        shades[column] = (nx * lx + ny * ly + nz * lz) / np.sqrt(nx * nx + ny * ny + nz * nz)
                        kinds[column] = _TRIM if int(abs(z) * bands) & 1 else material
