"""Run benchmarks by name, or all of them, and print each figure beside its target."""

import logging
import os
import sys
from importlib import import_module
from pathlib import Path

NAMES = [
    "accuracy",
    "speed",
    "emmc",
    "drift",
    "membership",
    "unfamiliar",
    "predict",
    "serving",
    "watch",
    "federation",
    "masking",
    "rounds",
    "tiers",
    "api",
    "private",
    "pate",
    "scale",
    "features",
    "interfaces",
]


def main(names: list[str]) -> int:
    if "FEDMOSAIC_DATA" not in os.environ or set(names) - set(NAMES):
        sys.exit(f"Set FEDMOSAIC_DATA (see docs/benchmarks.md), and name only these: {' '.join(NAMES)}")
    # Installed programs start from compiled bytecode, ours and the peers' alike.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    logging.getLogger("fedmosaic").setLevel(logging.ERROR)
    missed = 0
    for name in names or NAMES:
        print(f"\n{name}", flush=True)
        for figure in import_module(f"benchmarks.{name}").run(Path(os.environ["FEDMOSAIC_DATA"])):
            bounds = {">=": figure.at_least, "<=": figure.at_most}
            target = " ".join(f"{sign} {bound:.4g}" for sign, bound in bounds.items() if bound is not None)
            mark = "" if not target else "met" if figure.met else "MISSED"
            print(
                f"  {mark:6} {figure.name}: {figure.value:.4g}  {target}  {figure.detail}".rstrip(),
                flush=True,
            )
            missed += not figure.met
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
