"""All that is known of a finished job, in one document: metrics.json, and the source of the report."""

from collections import Counter
from collections.abc import Sequence

from fedmosaic.federation.session import Exchange
from fedmosaic.job import Job
from fedmosaic.privacy.budget import Account
from fedmosaic.protocol.course import Point
from fedmosaic.protocol.method import configure_method
from fedmosaic.records import Record
from fedmosaic.steps.artifacts import Artifact, Plan, Profile, Summaries, Trained, app_of, log
from fedmosaic.steps.drift import Drift, DriftResult
from fedmosaic.steps.evaluation import Evaluation, Scorecard


class SiteMetrics(Record):
    training_rows: dict[str, int]
    """By class. Classes that the site lacks are absent."""
    bytes_sent: dict[str, int]
    """By kind of task."""
    lost: str | None
    """Why the site dropped out, if it did."""
    classes_lost: list[str] = []
    """Classes that the model lacks because this site dropped out, as far as its profile tells."""
    account: Account | None = None
    """Its privacy budget and what is spent, if it has one."""


class Seen(Record):
    """The fields of one task's replies, as the aggregator saw them."""

    masked: list[str]
    """Only as a total over the sites."""
    unmasked: list[str]


class Metrics(Record):
    method: str
    settings: dict[str, object]
    seed: int
    holdout: float
    balance: str
    label: str | None
    classes: list[str]
    benign: list[str]
    macro_f1: float | None
    false_alarm_rate: float | None
    evaluation: Scorecard | None
    drift: DriftResult | None
    importance: dict[str, float]
    """Every feature, the weightiest first. The values add up to 1, unless no feature matters."""
    columns_left_out: dict[str, str]
    classes_left_out: dict[str, str]
    notices: list[str]
    sites: dict[str, SiteMetrics]
    exchanges: dict[str, int]
    """How many of each kind a site took part in."""
    missing_sites: list[str] = []
    """Those that dropped out, at whatever step."""
    classes_lost: list[str] = []
    """Classes of the schema that no site which sent a summary has, while a site is missing."""
    epsilon: float | None = None
    delta: float | None = None
    survivors: int = 0
    """If sites added shares of the noise, the honest ones that the guarantee relies on."""
    masking: bool = False
    seen: dict[str, Seen] = {}
    """By kind of task."""
    app: str | None = None
    """The foreign app that was trained instead of a detector."""
    curve: list[Point] = []
    kept_round: int | None = None
    flagged: dict[str, str] = {}
    """Sites whose summary the held-out rows contradict, and how."""
    edges: dict[str, int] = {}
    """The bytes that each edge aggregator sent. Its sites are in `sites`, with those of their own parts."""


def gather(
    job: Job,
    profile: Profile,
    drift: Drift,
    plan: Plan,
    fitted: Sequence[Summaries],
    trained: Trained,
    evaluation: Evaluation | None,
) -> Metrics:
    schema = trained.model.data_schema
    steps: list[Artifact | None] = [profile, drift, plan, *fitted, trained, evaluation]
    exchanges = [exchange for step in steps if step for exchange in step.exchanges]
    sent: dict[str, Counter[str]] = {}
    taken: Counter[tuple[str, str]] = Counter()
    for exchange in exchanges:
        for site, size in exchange.bytes_sent.items():
            sent.setdefault(site, Counter())[exchange.kind] += size
            taken[exchange.kind, site] += 1
    # A site that only missed the drift test is asked again, and may stay to the end.
    stayed = (evaluation or trained).sites
    lost = {site: why for exchange in exchanges for site, why in exchange.lost.items() if site not in stayed}
    rows = {
        site: {name: count for name, count in zip(schema.classes, counts, strict=True) if count}
        for site, counts in trained.class_rows.items()
    }
    unlearnt = [
        name for name in schema.classes if schema.label and not any(name in at for at in rows.values())
    ]
    classes_lost = unlearnt if lost.keys() - rows.keys() else []
    lost_with = {
        site: [name for name in classes_lost if name in profile.class_rows.get(site, {})] for site in lost
    }
    edges = {edge for exchange in exchanges for edge in exchange.behind}
    accounts = {site: account for exchange in exchanges for site, account in exchange.accounts.items()}
    weights = trained.model.detector.importance(schema)
    weights = weights / (weights.sum() or 1)
    overall = evaluation.scorecard.overall if evaluation else None
    scant = _scant(job, overall.rows, rows) if overall and not lost and not job.epsilon else []
    for notice in scant:
        log.warning("%s", notice)
    return Metrics(
        method=job.method,
        settings=configure_method(job.method, job.settings).model_dump(exclude_unset=bool(app_of(job))),
        seed=job.seed,
        holdout=job.holdout,
        balance=job.balance,
        label=schema.label,
        classes=schema.classes,
        benign=schema.benign,
        macro_f1=overall.macro_f1 if overall else None,
        false_alarm_rate=overall.false_alarm_rate if overall else None,
        evaluation=evaluation.scorecard if evaluation else None,
        drift=drift.result,
        importance={schema.columns[i].name: weights[i] for i in (-weights).argsort(kind="stable")},
        columns_left_out=profile.columns_left_out,
        classes_left_out=profile.classes_left_out | dict.fromkeys(unlearnt, "no site that answered has it"),
        notices=[
            *scant,
            *trained.course.notices,
            *profile.notices,
            *_absences(lost, lost_with, profile, trained, exchanges),
        ],
        sites={
            site: SiteMetrics(
                training_rows=rows.get(site, {}),
                bytes_sent=sent.get(site, {}),
                lost=lost.get(site),
                classes_lost=lost_with.get(site, []),
                account=accounts.get(site),
            )
            for site in sorted((sent.keys() - edges) | lost.keys())
        },
        exchanges={kind: count for (kind, _), count in sorted(taken.items(), key=lambda item: item[1])},
        missing_sites=sorted(lost),
        classes_lost=classes_lost,
        epsilon=job.epsilon,
        delta=job.epsilon and job.delta,
        survivors=max((exchange.survivors for exchange in exchanges), default=0),
        masking=any(exchange.masked for exchange in exchanges),
        seen=_seen(exchanges),
        app=app_of(job),
        curve=trained.course.curve,
        kept_round=trained.course.kept_round,
        flagged=trained.flagged,
        edges={edge: sent[edge].total() for edge in sorted(edges)},
    )


def _scant(job: Job, evaluated: int, training: dict[str, dict[str, int]]) -> list[str]:
    """Alert logs hold a few kinds of row many times over, and their held-out figures say little."""
    rows = evaluated + sum(sum(counts.values()) for counts in training.values())
    if evaluated >= rows * job.holdout / 4:
        return []
    return [
        f"Only {evaluated:,} of {rows:,} rows were evaluated, so the figures may be far off. Copies of a row "
        "are held out together, and rare classes not at all. If a few kinds of row make up most of the data, "
        "the figures are for kinds that the model never saw. Score later rows with `fedmosaic evaluate`."
    ]


def _seen(exchanges: list[Exchange]) -> dict[str, Seen]:
    kinds = {exchange.kind: None for exchange in exchanges if exchange.masked or exchange.unmasked}
    return {
        kind: Seen(
            masked=sorted({name for one in exchanges if one.kind == kind for name in one.masked}),
            unmasked=sorted({name for one in exchanges if one.kind == kind for name in one.unmasked}),
        )
        for kind in kinds
    }


def _absences(
    lost: dict[str, str],
    lost_with: dict[str, list[str]],
    profile: Profile,
    trained: Trained,
    exchanges: list[Exchange],
) -> list[str]:
    notices = [
        f"{site} was the only site left, so the aggregator saw its sums unmasked."
        for site in sorted({exchange.left_alone for exchange in exchanges if exchange.left_alone})
    ]
    for site, cause in sorted(lost.items()):
        if site in trained.class_rows:
            effect = "Its summary is in the model, but its rows were not evaluated."
        elif site not in profile.class_rows:
            effect = "It never told its classes, so the model lacks any that only it has."
        else:
            effect = f"Classes lost with it: {', '.join(lost_with[site]) or 'none'}."
        notices.append(f"{site} is missing: {cause.rstrip('.')}. {effect}")
    for exchange in exchanges:
        notices += [
            f"{site} missed the {exchange.kind} step: {cause.rstrip('.')}."
            for site, cause in exchange.lost.items()
            if site not in lost
        ]
        notices += [
            f"{site} withholds its own results of the {exchange.kind} step." for site in exchange.withheld
        ]
    return notices
