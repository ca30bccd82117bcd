"""The site half. No teacher leaves, only noisy counts of rows and of votes."""

from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from fedmosaic.data.schema import Schema
from fedmosaic.limits import MAX_SITES
from fedmosaic.methods.pate.teachers import Teachers
from fedmosaic.privacy.accounting import gaussian_deviation
from fedmosaic.privacy.noise import gaussian, laplace
from fedmosaic.protocol.method import Summary
from fedmosaic.protocol.rows import Rows, SiteView
from fedmosaic.protocol.tasks import Noisy, Nothing, Sums, Task
from fedmosaic.records import Float32s, Float64s, Uint8s, expect_shape

MOST_QUERIES = 2000
_CLEAR = 2.5
"""The deviations by which a class's rows must stand out of the noise."""


class Census(Summary):
    noise_shared_among: int = Field(ge=1)
    """As the site's policy has it."""

    def facts(self, schema: Schema) -> dict[str, str]:
        return {"Rows": f"A count, with noise, of {np.count_nonzero(self.class_rows)} classes."}


class CountRows(Noisy, Task[Nothing, Census]):
    """The local fit. It tells how many teachers the rows can feed, and how many will know each class."""

    kind = "pate.census"

    def answer(self, site: SiteView) -> tuple[Nothing, Census]:
        deviation = gaussian_deviation(1, self.rho)
        rows = np.bincount(site.training.labelled().labels, minlength=len(site.schema.classes))
        noisy = gaussian(rows, deviation)
        clear = site.floor.counts(np.round(noisy) * (noisy > _CLEAR * deviation))
        return Nothing(), Census(class_rows=clear, noise_shared_among=site.noise_shared_among)

    def check(self, sums: Nothing, own: Census, schema: Schema) -> None:
        expect_shape("class_rows", own.class_rows, len(schema.classes))


class Votes(Sums):
    counts: Float64s
    """(queries, classes)."""


class Vote(Noisy, Task[Votes, Nothing]):
    """The aggregator sees every noisy count and not just the winner, so all of them are paid for."""

    kind = "pate.vote"

    teachers: Teachers
    queries: Uint8s
    """Public rows, as bins."""
    reach: Float32s | None
    """For each query. None if teachers may not abstain."""
    noise: Literal["gaussian", "laplace"]
    survivors: int = Field(ge=1, le=MAX_SITES)
    """The sites whose shares make up the full noise."""
    threshold: float | None = None
    """The coordinator takes no answer from a query whose top count is lower."""
    screening: bool = False
    """Whether it only finds the queries that are worth asking again."""

    @model_validator(mode="after")
    def _sound(self) -> Self:
        if self.queries.ndim != 2 or not 0 < len(self.queries) <= MOST_QUERIES:
            raise ValueError(f"it takes 1 to {MOST_QUERIES} queries")
        if self.reach is not None:
            expect_shape("reach", self.reach, len(self.queries))
        if self.noise == "laplace" and self.survivors > 1:
            raise ValueError("shares of Laplace noise do not add up to Laplace noise")
        return self

    def fewest_survivors(self) -> int:
        return self.survivors if self.survivors > 1 else 0

    @property
    def scale(self) -> float:
        """Of the full noise. A row moves one vote on each query, and so two counts by 1.

        For that, a Laplace scale costs what the same Gaussian deviation does.
        """
        return gaussian_deviation((2 * len(self.queries)) ** 0.5, self.rho)

    def true_votes(self, rows: Rows, schema: Schema, seed: int) -> NDArray[np.int64]:
        expect_shape("queries", self.queries, len(self.queries), len(schema.columns))
        if (self.queries >= schema.sizes).any():
            raise ValueError("a query has a bin that the schema lacks")
        return self.teachers.votes(rows, self.queries, self.reach, schema, seed)

    def answer(self, site: SiteView) -> tuple[Votes, Nothing]:
        votes = self.true_votes(site.training, site.schema, site.seed)
        if self.noise == "laplace":
            return Votes(counts=laplace(votes, self.scale)), Nothing()
        shares = min(self.survivors, site.noise_shared_among)
        return Votes(counts=gaussian(votes, self.scale / shares**0.5)), Nothing()

    def check(self, sums: Votes, own: Nothing, schema: Schema) -> None:
        expect_shape("counts", sums.counts, len(self.queries), len(schema.classes))
