"""Each method's offers held against the setting. Nothing here knows a method by name."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from fedmosaic.aggregator.advisor.needs import Advice, Needs, Obstacle, Recommendation, RuledOut
from fedmosaic.aggregator.advisor.setting import Setting, listed
from fedmosaic.aggregator.client import SiteStatus
from fedmosaic.aggregator.documents import SubmittedJob
from fedmosaic.protocol.method import find_method, method_names
from fedmosaic.protocol.offers import Cost, Offer, Shape
from fedmosaic.report.html import size


@dataclass(frozen=True)
class _Candidate:
    method: str
    offer: Offer
    shape: Shape
    cost: Cost | None
    """Of the whole job."""
    obstacles: list[Obstacle]

    @property
    def distance(self) -> tuple[int, bool, int]:
        """From fitting. Leaving sites out is the last resort, and a bound is to be raised by the least."""
        needs = {one.need for one in self.obstacles}
        return len(needs), "sites" in needs, self.cost.bytes_sent if self.cost and "upload_mb" in needs else 0


def advise(needs: Needs, sites: Sequence[SiteStatus]) -> Advice:
    setting = Setting(needs, sites)
    nearest = [min(_candidates(name, setting), key=lambda one: one.distance) for name in method_names()]
    nearest.sort(key=lambda one: (one.distance, -one.offer.merit))
    fitting = [] if setting.obstacles else [one for one in nearest if not one.obstacles]
    return Advice(
        sites=setting.sites,
        recommendations=[_recommendation(one, setting) for one in fitting],
        ruled_out=[
            RuledOut(method=one.method, obstacles=one.obstacles or setting.obstacles)
            for one in nearest
            if one not in fitting
        ],
        relax=[] if fitting else setting.obstacles + _to_relax(nearest[0]),
        notices=setting.notices,
        not_enrolled=setting.not_enrolled,
    )


def _to_relax(nearest: _Candidate) -> list[Obstacle]:
    about = f"The nearest is {nearest.method}."
    return [Obstacle(need=one.need, cause=f"{about} {one.cause}") for one in nearest.obstacles]


def _candidates(name: str, setting: Setting) -> Iterator[_Candidate]:
    needs, method = setting.needs, find_method(name)
    shape = Shape(
        sites=len(setting.sites),
        classes=needs.classes if setting.label else 1,
        private=bool(setting.private_for),
        masked=bool(setting.masked_for),
        **needs.model_dump(include={"data", "rows", "columns", "dropouts", "hostile"}),
    )
    if not (offers := method.offers(shape)):
        yield _Candidate(
            name, Offer(), shape, None, [Obstacle(need="data", cause=f"It is not for {needs.data}.")]
        )
    # Public rows serve only to spend an epsilon on, so such a method has one whether asked for or not.
    own = replace(shape, private=shape.private or method.needs_public)
    for offer in offers:
        cost = offer.cost and _whole(offer.cost, own, method.needs_public)
        yield _Candidate(name, offer, own, cost, list(_obstacles(name, offer, cost, setting)))


def _obstacles(name: str, offer: Offer, cost: Cost | None, setting: Setting) -> Iterator[Obstacle]:
    needs, method = setting.needs, find_method(name)
    banning = [
        site
        for policy, sites in setting.policies
        if policy.methods is not None and name not in policy.methods
        for site in sites
    ]
    if banning:
        yield Obstacle(need="sites", cause=f"It is not allowed at {listed(banning)}.")
    if method.needs_labels and not setting.label:
        yield Obstacle(need="label", cause="It needs labels.")
    if needs.model and needs.model != offer.family:
        yield Obstacle(need="model", cause=f"Its kind of model is {offer.family or 'another'}.")
    for call in () if method.supports_epsilon else setting.private_for:
        yield Obstacle(need=call.need, cause=f"{call.cause} It has none.")
    if (masking := setting.masked_for) and not offer.maskable:
        yield Obstacle(need=masking.need, cause=f"{masking.cause} It must see each site's part.")
    if method.needs_public and not needs.public:
        yield Obstacle(need="public", cause="It needs a file of public rows.")
    if needs.hostile > offer.withstands:
        most = f"at most {offer.withstands}" if offer.withstands else "none"
        yield Obstacle(need="hostile", cause=f"Of sites that lie, it withstands {most}.")
    if needs.upload_mb and not (cost and cost.bytes_sent <= needs.upload_mb * 10**6):
        sent = f"about {size(cost.bytes_sent)}" if cost else "an undeclared amount"
        yield Obstacle(need="upload_mb", cause=f"A site sends {sent}.")
    if needs.memory_mib and not (cost and cost.memory_mib <= needs.memory_mib):
        taken = f"about {cost.memory_mib:,} MiB" if cost else "an undeclared amount of memory"
        yield Obstacle(need="memory_mib", cause=f"A site needs {taken}.")


def _whole(own: Cost, shape: Shape, public: bool) -> Cost:
    """With the steps that every job has, and the gate's evaluation of the promoted model."""
    if public:
        # As below, but the public rows stand in for the profile.
        exchanges, sums, sent = 7, 3, 5000
    elif shape.private:
        # Reserving, columns, classes, profile, drift, calibration and two evaluations.
        exchanges, sums, sent = 8, 4, 5000 + shape.sum_bytes(1450 * shape.columns)
    else:
        # The profile, drift, calibration and two evaluations.
        exchanges, sums, sent = 5, 3, 500 * shape.columns + (90_000 if shape.masked else 3000)
    sums += own.sums
    if shape.masked:
        exchanges += 2 + sums
        sent += (1 + sums) * 300 * min(shape.sites, 25)
    return Cost(own.exchanges + exchanges, sums, own.bytes_sent + sent, own.memory_mib)


def _recommendation(candidate: _Candidate, setting: Setting) -> Recommendation:
    needs, offer, shape, cost = setting.needs, candidate.offer, candidate.shape, candidate.cost
    as_by_default = shape.masked == (shape.sites >= 3)
    masking = {} if as_by_default else {"masking": shape.masked}
    fields = needs.model_dump(
        include={"normal", "dataset", "since"} if setting.label else {"dataset", "since"}
    )
    fields |= {"sites": setting.sites, "label": setting.label, "method": candidate.method}
    fields |= {"settings": offer.settings | masking}
    reasons = [offer.reason]
    if not setting.label:
        reasons.append("Without labels it learns a baseline, and alerts on what is unfamiliar.")
    if shape.private:
        fields |= {"epsilon": setting.epsilon, "delta": setting.delta}
        reasons += [call.cause for call in setting.private_for]
    if find_method(candidate.method).needs_public:
        fields["public"] = needs.public
    if shape.masked:
        reasons.append("Its sums are masked, so the aggregator sees only their totals.")
    if shape.masked and not shape.private:
        reasons.append("Each site's profile, class counts and own summaries or models are not masked.")
    if needs.dropouts:
        fields["quorum"] = shape.sites - needs.dropouts
        reasons.append(f"It goes on while {fields['quorum']} of the {shape.sites} sites answer.")
    return Recommendation(
        method=candidate.method,
        reasons=reasons,
        exchanges=cost and cost.exchanges,
        bytes_sent=cost and cost.bytes_sent,
        memory_mib=cost and cost.memory_mib,
        epsilon=fields.get("epsilon"),
        job=SubmittedJob.model_validate(fields),
    )
