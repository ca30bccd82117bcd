"""What the sites are asked before the first round, and the weights that training starts from."""

from collections import Counter

import numpy as np

from fedmosaic.data.schema import Schema
from fedmosaic.errors import InputError
from fedmosaic.methods.rounds.foreign import Foreign
from fedmosaic.methods.rounds.weights import Shapes, Weights
from fedmosaic.privacy.accounting import gaussian_deviation
from fedmosaic.privacy.noise import gaussian
from fedmosaic.protocol.method import Summary, class_rows
from fedmosaic.protocol.rows import SiteView
from fedmosaic.protocol.tasks import Coordinator, MaybeNoisy, Nothing, Task
from fedmosaic.records import Record, expect_shape


class Ready(Summary):
    def facts(self, schema: Schema) -> dict[str, str]:
        return {"Before the rounds": "at most the rows of each class. Updates follow in each round."}


class CountRows(MaybeNoisy, Task[Nothing, Ready]):
    """The local fit of a cold start."""

    kind = "fedavg.rows"

    def answer(self, site: SiteView) -> tuple[Nothing, Ready]:
        rows = class_rows(site.training, site.schema)
        if self.rho:
            noisy = gaussian(rows, deviation := gaussian_deviation(1, self.rho))
            rows = np.round(noisy * (noisy > 3 * deviation)).astype(np.int64)
        return Nothing(), Ready(class_rows=site.floor.counts(rows))

    def check(self, sums: Nothing, own: Ready, schema: Schema) -> None:
        expect_shape("class_rows", own.class_rows, len(schema.classes))


class _OfApp(Record):
    learner: Foreign

    def foreign_app(self) -> str:
        return self.learner.app


class LoadApp(_OfApp, Task[Nothing, Ready]):
    """The local fit for an app. The reply says only that it is allowed and installed."""

    kind = "fedavg.app"

    def cost(self, schema: Schema | None) -> float:
        return 0

    def answer(self, site: SiteView) -> tuple[Nothing, Ready]:
        self.learner.open(site)
        return Nothing(), Ready(class_rows=np.zeros(1))

    def check(self, sums: Nothing, own: Ready, schema: Schema) -> None:
        expect_shape("class_rows", own.class_rows, 1)


class Offer(Record):
    shapes: Shapes | None


class AskShapes(_OfApp, Task[Nothing, Offer]):
    kind = "fedavg.shapes"

    def answer(self, site: SiteView) -> tuple[Nothing, Offer]:
        weights = self.learner.initial(site)
        return Nothing(), Offer(shapes=weights.shapes if weights else None)


class AskWeights(_OfApp, Task[Nothing, Weights]):
    """It has no cost, and so no place under epsilon: an app may start from what it has learnt."""

    kind = "fedavg.weights"
    evades_masking = True

    def answer(self, site: SiteView) -> tuple[Nothing, Weights]:
        if (weights := self.learner.initial(site)) is None:
            raise ValueError("the app has no initial weights")
        return Nothing(), weights


def offered_weights(coordinator: Coordinator, learner: Foreign) -> Weights:
    """One site's, once all agree on the shapes."""
    offers = coordinator.exchange(AskShapes(learner=learner)).by_site
    shapes = {site: offer.shapes for site, offer in offers.items() if offer.shapes}
    if len(shapes) < len(offers):
        raise InputError(
            f"At {next(site for site in offers if site not in shapes)}, the app has no get_parameters and "
            "no query initial_arrays. Give it one, or name a .npz file with --set initial."
        )
    alike = Counter(one.model_dump_json() for one in shapes.values())
    typical = max(shapes, key=lambda site: alike[shapes[site].model_dump_json()])
    for site, own in shapes.items():
        if difference := own.difference(shapes[typical]):
            raise InputError(
                f"The model at {site} differs from that at {typical}: {difference}. "
                "Install one version of the app at every site, and let no shape depend on a site's data."
            )
    replies = coordinator.exchange(AskWeights(learner=learner), coordinator.sites[:1])
    return next(iter(replies.by_site.values()))
