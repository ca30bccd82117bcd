"""What noise costs in rho: the oracle for what tasks are charged."""


def gaussian_cost(sensitivity: float, deviation: float) -> float:
    """For values that one row moves by at most `sensitivity` in Euclidean length."""
    return sensitivity**2 / (2 * deviation**2)


def laplace_cost(sensitivity: float, scale: float) -> float:
    """For values that one row moves by at most `sensitivity` in all."""
    return (sensitivity / scale) ** 2 / 2
