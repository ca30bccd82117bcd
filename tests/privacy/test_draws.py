"""What the coordinator makes of noisy counts."""

import numpy as np
import pytest

from fedmosaic.data.schema import Column, Schema
from fedmosaic.methods.mosaic.private.draws import _draw, _normalised
from fedmosaic.methods.mosaic.private.layouts import finer_cells, whole_classes
from fedmosaic.methods.mosaic.private.tasks import CountClasses, NoisyClasses
from fedmosaic.protocol.rows import Rows
from fedmosaic.protocol.tasks import Nothing

WIDE = Schema(
    columns=[Column(name=f"c{n}", type="number", edges=list(range(2 + n % 3))) for n in range(150)],
    classes=["a", "b"],
)


@pytest.mark.parametrize("count", [1, 7, 1000])
def test_each_bin_gets_its_share_of_the_draws_to_within_one(count):
    random = np.random.default_rng(0)
    shares = _normalised(random.random((1, WIDE.sizes.sum())) ** 20, WIDE)[0]
    bins = _draw(shares, count, WIDE, random)
    assert (bins < WIDE.sizes).all()
    drawn = np.bincount((WIDE.starts + bins).ravel(), minlength=len(shares))
    assert np.abs(drawn - count * shares).max() < 1


def test_the_cells_of_wide_rows_follow_the_column_that_parts_the_classes():
    bins = np.random.default_rng(0).integers(0, 4, (400, 150), np.uint8)
    draws = Rows(bins, (bins[:, 140] > 1).astype(np.int16), np.ones(400, np.float32))
    assert finer_cells(draws, np.ones(3), WIDE, 30, 1.0, 0).splits[0, 1] == 140


@pytest.mark.parametrize("count", [1e30, -1e30])
def test_a_count_that_no_rows_and_no_noise_could_give_is_refused(count):
    task, counts = CountClasses(layout=whole_classes(WIDE, 1.0)), np.full((3, WIDE.sizes.sum() + 1), 5e7)
    task.check(Nothing(), NoisyClasses(class_rows=[9, 9], counts=counts), WIDE)
    counts[1, 4] = count
    with pytest.raises(ValueError, match="too large"):
        task.check(Nothing(), NoisyClasses(class_rows=[9, 9], counts=counts), WIDE)
