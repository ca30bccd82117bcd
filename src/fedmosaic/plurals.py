"""A number with its noun, and a list that is cut short."""

from collections.abc import Sequence


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + ('es' if one.endswith('s') else 's')}"


def listed(names: Sequence[str], most: int = 6) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")
