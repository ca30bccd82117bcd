"""The gate between training and serving.

A model that is shown to be good enough is promoted, and one that is shown not to be is rejected. Where
neither can be shown, it is registered and held for a person to decide.
"""

import math
from dataclasses import dataclass
from itertools import compress, pairwise
from typing import Literal

from fedmosaic.federation.interface import Federation
from fedmosaic.job import Job
from fedmosaic.model import Model
from fedmosaic.plurals import listed
from fedmosaic.records import DamagedRecordError, Record
from fedmosaic.serving.comparison import Figure, absent, compare, difference
from fedmosaic.serving.registry import OvertakenError, PrivacyTerms, Registry, Version
from fedmosaic.serving.registry.entries import checksum
from fedmosaic.site.policy import Policy
from fedmosaic.steps.artifacts import reached_through
from fedmosaic.steps.evaluation import Scorecard, evaluate
from fedmosaic.steps.metrics import Metrics

_ATTEMPTS = 3


class Verdict(Record):
    outcome: Literal["promoted", "unchanged", "held", "rejected"]
    reasons: list[str]
    version: int | None = None
    """The model's number in the registry, if it is there."""
    compared_with: int | None = None
    figures: list[Figure] = []

    @property
    def headline(self) -> str:
        return {
            "promoted": f"Promoted as version {self.version}.",
            "unchanged": f"Nothing to promote: this model is version {self.version}.",
            "held": f"Not promoted. It is registered as version {self.version}, for a person to decide.",
            "rejected": "Not promoted: the gate rejected this model.",
        }[self.outcome]

    def lines(self) -> list[str]:
        return [self.headline, *self.reasons]


def pass_gate(job: Job, federation: Federation, model: Model, metrics: Metrics) -> Verdict:
    """Judge a job's model, and register and promote it in `job.registry` if it passes."""
    assert job.registry
    return Gate(job, federation, model, metrics, Registry(job.registry)).run()


@dataclass
class Gate:
    job: Job
    federation: Federation
    model: Model
    metrics: Metrics
    registry: Registry
    number: int | None = None
    compared: bool = False

    def run(self) -> Verdict:
        own = _against_thresholds(self.job, self.model, self.metrics)
        if own.outcome != "promoted":
            return self._recorded(own)
        overtaken: list[str] = []
        for _ in range(_ATTEMPTS):
            try:
                latest = self.registry.latest()
                verdict = self._against(self.registry.version(latest.version)) if latest else _FIRST
            except DamagedRecordError as error:
                return self._recorded(_held(f"It cannot be compared. {error}"))
            reasons = [*overtaken, *verdict.reasons, *own.reasons]
            verdict = self._recorded(verdict.model_copy(update={"reasons": reasons}))
            if verdict.outcome != "promoted" or not verdict.version:
                return verdict
            try:
                self.registry.promote(
                    verdict.version, reason=" ".join(reasons), after=latest.sequence if latest else 0
                )
            except OvertakenError:
                overtaken = ["Another version was promoted meanwhile, so it was compared again."]
            else:
                return verdict
        return self._recorded(_held("Other versions kept being promoted while it was compared."))

    def _recorded(self, verdict: Verdict) -> Verdict:
        if verdict.version:
            return verdict
        if verdict.outcome != "rejected" and not self.number:
            from fedmosaic.report.page import render

            # The number is not known yet, and a promotion may still be overtaken.
            headline = "It passed the gate." if verdict.outcome == "promoted" else "The gate held it back."
            self.number = self.registry.register(
                self.model,
                job=self.job,
                sites=self._sites,
                metrics=self.metrics,
                report=render(self.metrics, [headline, *verdict.reasons]),
                privacy=self._privacy,
            ).number
        return verdict.model_copy(update={"version": self.number})

    @property
    def _privacy(self) -> PrivacyTerms:
        if self.job.epsilon:
            return PrivacyTerms(epsilon=self.job.epsilon, delta=self.job.delta)
        return PrivacyTerms(floor=None if self.job.aggregator else Policy().floor)

    @property
    def _sites(self) -> list[str]:
        stayed = [name for name, site in self.metrics.sites.items() if not site.lost]
        return reached_through(self.federation, stayed) if self.metrics.edges else stayed

    def _against(self, version: Version) -> Verdict:
        digest, name = checksum(self.model.pack()), f"version {version.number}"
        promoted = self.registry.load(version.number)
        if digest == version.sha256:
            return Verdict(outcome="unchanged", reasons=[], version=version.number)
        for undone, line in pairwise(self.registry.history()):
            if line.action == "rollback" and self._has_checksum(undone.version, digest):
                return Verdict(outcome="held", reasons=["It was rolled back before."], version=undone.version)
        # A class is in the schema but not learnt if the one site that has it dropped out.
        ours = absent(self.model.classes, self.metrics.classes_left_out)
        theirs = absent(promoted.classes, _classes_left_out(version))
        cause = difference(self.model.data_schema, promoted.data_schema)
        if not cause and (forgotten := absent(theirs, ours)):
            cause = f"it has not learnt {listed(forgotten)}, which {name} knows"
        added = absent(ours, theirs)
        holdout = (version.metrics or {}).get("holdout")
        share = float(holdout) if isinstance(holdout, int | float) else 0.0
        figures = [] if cause else self._figures(promoted, absent(ours, added), share)
        if not figures:
            cause = cause or "the sites did not score both on the same rows"
            return Verdict(
                outcome="held",
                reasons=[f"It cannot be compared with {name}: {cause}."],
                compared_with=version.number,
            )
        reasons = [_in_words(figure, name) for figure in figures]
        doubts = [f"It adds {listed(added)}, whose rows the comparison leaves out."] if added else []
        if not share:
            doubts.append(f"The comparison favours {name}, which may have trained on these rows.")
        worse = any(figure.worse for figure in figures)
        return Verdict(
            outcome="promoted" if not worse else "held" if doubts else "rejected",
            reasons=reasons + doubts,
            compared_with=version.number,
            figures=figures,
        )

    def _has_checksum(self, number: int, digest: str) -> bool:
        try:
            return self.registry.version(number).sha256 == digest
        except DamagedRecordError:
            return False

    def _figures(self, promoted: Model, classes: list[str], holdout: float) -> list[Figure]:
        # The smaller hold-out lies within the larger, so it holds the rows that neither model trained on.
        job = self.job.model_copy(update={"holdout": min(self.job.holdout, holdout or 1)})
        ours, scorecard = self.model.data_schema, self.metrics.evaluation
        assert scorecard
        # The budget pays for one more evaluation, and another hold-out would be another job.
        if job.epsilon and (self.compared or job.holdout != self.job.holdout):
            return []
        self.compared = True
        theirs = promoted.data_schema.model_copy(update={"label": ours.label})
        relabelled = promoted.model_copy(update={"data_schema": theirs})
        before = evaluate(job, self.federation, relabelled, self._sites)
        classes = absent(classes, scorecard.not_evaluated)
        as_before = job.holdout == self.job.holdout and before.sites == self._sites
        if as_before and (figures := compare((ours, scorecard), (theirs, before.scorecard), classes)):
            return figures
        if job.epsilon:
            return []
        again = evaluate(job, self.federation, self.model, before.sites)
        return compare((ours, again.scorecard), (theirs, before.scorecard), classes)


def _held(reason: str) -> Verdict:
    return Verdict(outcome="held", reasons=[reason])


_FIRST = Verdict(outcome="promoted", reasons=["No version was promoted before."])


def _classes_left_out(version: Version) -> list[str]:
    names = (version.metrics or {}).get("classes_left_out")
    return list(names) if isinstance(names, dict) else []


def _against_thresholds(job: Job, model: Model, metrics: Metrics) -> Verdict:
    scorecard, f1, alarms = metrics.evaluation, metrics.macro_f1, metrics.false_alarm_rate
    if metrics.app:
        return _held("It holds the weights of a Flower app, which the gate cannot judge or serve.")
    if not scorecard:
        return _held("No rows were held out, so the gate cannot judge it.")
    if not metrics.label:
        if model.threshold is None:
            return Verdict(outcome="rejected", reasons=["This baseline would never raise an alert."])
        alarms = scorecard.unlabelled.alert_rate if scorecard.unlabelled else None
    if alarms is not None and (blur := _blur(model, scorecard)) > abs(alarms - job.max_false_alarms):
        return _held(f"Noise hides whether it meets the threshold: false alarms {alarms:.1%} ± {blur:.1%}.")
    checks = []
    if f1 is not None:
        checks.append((f1 >= job.min_macro_f1, f"macro-F1 {f1:.3f} (at least {job.min_macro_f1:g})"))
    if alarms is not None:
        limit = job.max_false_alarms
        checks.append((alarms <= limit, f"false alarms {alarms:.2%} (at most {limit:.2%})"))
    if missed := [words for met, words in checks if not met]:
        return Verdict(outcome="rejected", reasons=[f"It misses the thresholds: {', '.join(missed)}."])
    if not checks or (metrics.benign and alarms is None):
        return _held(f"Too few {'benign ' * bool(checks)}rows were held out for the gate to judge it.")
    if not metrics.benign:
        return _held("No class is benign, so every row would raise an alert.")
    if metrics.flagged:
        return _held(f"The held-out rows do not bear out the summary of {listed(list(metrics.flagged))}.")
    met = ", ".join(words for _, words in checks)
    return Verdict(outcome="promoted", reasons=[f"It meets the thresholds: {met}."])


def _blur(model: Model, scorecard: Scorecard) -> float:
    """Two deviations of the privacy noise in the false alarm rate, which is the sum of two counts."""
    ordinary = scorecard.benign if model.data_schema.label else scorecard.unlabelled
    if not scorecard.noise or not ordinary:
        return 0
    benign = compress(scorecard.noise, model.data_schema.is_benign)
    noise = math.hypot(*benign) if model.data_schema.label else scorecard.noise[-1]
    return 2 * math.sqrt(2) * noise / ordinary.rows


def _in_words(figure: Figure, other: str) -> str:
    style = ".3f" if figure.name == "macro-F1" else ".2%"
    return (
        f"{'Worse' if figure.worse else 'No worse'} than {other} on the same {figure.rows:,} rows: "
        f"{figure.name} {figure.new:{style}} against {figure.promoted:{style}} "
        f"(noise allows {figure.allowance:{style}})."
    )
