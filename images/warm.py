"""Use every method once while an image is built, so that Numba compiles and keeps the kernels.

It also fails the build if slimming took something that a site needs.
"""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import fedmosaic
import fedmosaic.agent.process
import fedmosaic.aggregator.server
from fedmosaic.cli import main
from fedmosaic.data.generated import ATTACKS, BENIGN, write_sites
from fedmosaic.protocol.method import find_method, method_names
from fedmosaic.serving.server import lifting

SITES = 3
"""The fewest whose sums are masked."""


def jobs(public: Path) -> Iterator[dict]:
    private = {"epsilon": 8, "classes": [BENIGN, *list(ATTACKS)[:SITES]]}
    for name in method_names():
        method = find_method(name)
        # The second round is the first to start from a model, and later ones run no other kernel.
        job = {"method": name, "settings": {"rounds": 2} if "rounds" in method.model_fields else {}}
        if not method.needs_public:
            yield job
        if method.supports_epsilon:
            yield job | private | {"public": public if method.needs_public else None}
    yield {"method": "emmc", "settings": {"classifier": "svm"}}
    yield {"label": None, "drop": ["label"]}


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    sites, traffic, model = write_sites(folder, rows=1500)[:SITES], folder / "traffic.csv", folder / "model"
    for job in jobs(traffic):
        fedmosaic.train(sites, **{"label": "label"} | job).model.save(model)
        for command in ["predict"], ["watch", "--once"]:
            out = tempfile.mkdtemp(dir=folder)
            main.main([*command, str(model), str(traffic), "--out", f"{out}/out"], standalone_mode=False)
    # Only the lines that come after a log's first are read by kernels.
    traffic.write_text((text := traffic.read_text()) + text.partition("\n")[2])
    main.main(["watch", "--once", str(model), str(traffic), "--out", f"{out}/out"], standalone_mode=False)
lifting.load_kernels()
