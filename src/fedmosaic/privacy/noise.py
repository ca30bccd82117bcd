"""Privacy noise. It comes from the system's secure generator, so no seed can repeat it.

Noise in floating point betrays the value under it (Mironov 2012). So values are whole numbers, and a vetted
sampler draws whole steps of 2^-20, the unit of a reply's sums. Steps so fine also let the Gaussian shares of
several sites add up to one Gaussian (Kairouz, Liu and Steinke 2021).
"""

import platform
import sys
from collections.abc import Iterator
from itertools import repeat
from statistics import NormalDist
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from fedmosaic.privacy.accounting import SLIP, gaussian_deviation

Shape = Literal["gaussian", "laplace"]

_STEPS = 2**20
_WIDEST = {"gaussian": 1e10, "laplace": 5e5}
"""Past these, Google's sampler would skip steps."""


def gaussian(counts: NDArray[np.integer], deviation: float) -> NDArray[np.float64]:
    return _noised(counts, "gaussian", deviation)


def laplace(counts: NDArray[np.integer], scale: float) -> NDArray[np.float64]:
    return _noised(counts, "laplace", scale)


def above_threshold(
    counts: NDArray[np.integer], sensitivity: int, most: int, rho: float
) -> NDArray[np.float64]:
    """Noisy counts of values that are not known in advance, and 0 for those that must not be named.

    One row adds to at most `most` counts, by `sensitivity` in Euclidean length. The chance that a value which
    it alone holds is named is at most `SLIP * rho`.
    """
    deviation = gaussian_deviation(sensitivity, rho)
    threshold = sensitivity - deviation * NormalDist().inv_cdf(SLIP * rho / most)
    noisy = gaussian(counts, deviation)
    return np.where((noisy > threshold) & (counts > 0), noisy, 0)


def _noised(counts: NDArray[np.integer], shape: Shape, scale: float) -> NDArray[np.float64]:
    if not 0 < scale <= _WIDEST[shape]:
        raise ValueError(f"the scale of the noise must be above 0 and at most {_WIDEST[shape]:g}")
    steps = counts.astype(np.int64, casting="safe") * _STEPS
    noise = np.fromiter(_sample(shape, scale * _STEPS, counts.size), np.int64, counts.size)
    return (steps + noise.reshape(counts.shape)) / _STEPS


def _from_google(shape: Shape, scale: float, size: int) -> Iterator[int]:
    from pydp.algorithms.numerical_mechanisms import GaussianMechanism, LaplaceMechanism

    if shape == "gaussian":
        mechanism = GaussianMechanism.create_from_standard_deviation(scale)
    else:
        mechanism = LaplaceMechanism(epsilon=1.0, sensitivity=scale)
    return map(mechanism.add_noise, repeat(0, size))


def _from_opendp(shape: Shape, scale: float, size: int) -> Iterator[int]:
    import opendp.prelude as dp

    dp.enable_features("contrib")
    domain = dp.vector_domain(dp.atom_domain(T="i64"))
    if shape == "gaussian":
        mechanism = dp.m.make_gaussian(domain, dp.l2_distance(T="i64"), scale)
    else:
        mechanism = dp.m.make_laplace(domain, dp.l1_distance(T="i64"), scale)
    yield from mechanism([0] * size)


# As pyproject.toml installs them.
_sample = _from_google if (sys.platform, platform.machine()) == ("linux", "x86_64") else _from_opendp
