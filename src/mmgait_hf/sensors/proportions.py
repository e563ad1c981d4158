"""Telling a whole body from a fragment, a shadow or two people, by the silhouette alone."""

import numpy as np

_WIDTHS = {
    (1, 7): (0.04, 0.08, 0.16, 0.21),  # head
    (15, 33): (0.09, 0.13, 0.35, 0.43),  # trunk, with arms and a bag
    (35, 46): (0.04, 0.08, 0.30, 0.38),  # thighs, or a coat
    (49, 59): (0.03, 0.08, 0.23, 0.30),  # shins
}
"""Rows of an aligned silhouette, and their mean width as a share of the height: a body's lies between the inner two
numbers, and never outside the outer two."""
_HEAD, _TRUNK, _WAIST = slice(1, 7), slice(15, 33), slice(13, 42)


def silhouette_quality(silhouette: np.ndarray) -> float:
    """From 0 to 1: how well the worst of its proportions fits one upright person."""
    widths = (silhouette > 127).sum(1) / len(silhouette)
    fits = [np.interp(widths[slice(*rows)].mean(), bounds, (0, 1, 1, 0)) for rows, bounds in _WIDTHS.items()]
    fits += [
        np.interp(widths[_HEAD].mean() / max(widths[_TRUNK].mean(), 0.01), (0.9, 1.2), (1, 0)),
        np.interp(widths[_WAIST].max(), (0.42, 0.52), (1, 0)),
        np.interp((widths[_WAIST] < 0.05).mean(), (0.03, 0.2), (1, 0)),
        np.interp((widths == 0).mean(), (0.02, 0.08), (1, 0)),
    ]
    return float(min(fits))
