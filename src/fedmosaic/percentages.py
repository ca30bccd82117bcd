"""A share as a person reads it."""

MISSING = "\N{EN DASH}"


def percent(share: float | None, places: int = 1, missing: str = MISSING) -> str:
    """Only none is 0% and only all is 100%: a few false alarms must not round away."""
    if share is None:
        return missing
    if share in (0, 1):
        return f"{share:.0%}"
    least = 1 / 10 ** (places + 2)
    sign = "<" if share < least else ">" if share > 1 - least else ""
    return f"{sign}{min(max(share, least), 1 - least):.{places}%}"
