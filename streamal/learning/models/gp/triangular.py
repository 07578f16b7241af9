"""Triangular factors of covariances, and products that pass over their zeros."""

import numpy as np
from scipy.linalg import lapack, solve_triangular

from streamal.learning.arrays import Floats

_BAND = 128


def cholesky(covariance: Floats, noise: Floats | float) -> Floats:
    """The lower Cholesky factor of `covariance` + `noise`·I, in double precision."""
    while np.isfinite(noise).all():
        matrix = covariance.T.astype(np.float64, order="F")
        np.einsum("ii->i", matrix)[:] += noise
        factor, failed = lapack.dpotrf(matrix, lower=True, overwrite_a=True)
        if not failed:
            return np.asarray(factor)
        noise = 10 * noise  # rounding has outweighed the noise
    raise np.linalg.LinAlgError("the covariance is not finite")


def inverted(factor: Floats) -> Floats:
    """The inverse of a lower triangular matrix, which it overwrites."""
    return np.asarray(lapack.dtrtri(factor, lower=True, overwrite_c=True)[0])


def inverse_root(covariance: Floats, noise: Floats | float) -> Floats:
    return inverted(cholesky(covariance, noise))


def whiten(factor: Floats, outputs: Floats) -> Floats:
    return np.asarray(solve_triangular(factor, outputs, lower=True, check_finite=False))


def each_times(lower: Floats, rows: Floats) -> Floats:
    """`rows @ lower.T` for a lower triangular matrix, which need not be contiguous."""
    products = np.empty_like(rows)
    for start in range(0, rows.shape[1], _BAND):
        stop = min(start + _BAND, rows.shape[1])
        np.matmul(rows[:, :stop], lower[start:stop, :stop].T, out=products[:, start:stop])
    return products
