"""What the needs and the sites' policies settle, whichever method trains."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC

from pydantic import ValidationError

from fedmosaic import plurals
from fedmosaic.aggregator.advisor.needs import Needs, Obstacle
from fedmosaic.aggregator.client import SiteStatus
from fedmosaic.data.options import ReadOptions
from fedmosaic.data.traits import public_trait
from fedmosaic.privacy.budget import Budget
from fedmosaic.protocol.envelopes import Terms
from fedmosaic.site.policy import Policy, RefusalError, choose_dataset

USUAL_EPSILON = 3.0
"""Where one is called for, but none is stated."""
_LEAST_EPSILON = 0.01
_USUAL_DELTA = 1e-5


def listed(names: Iterable[str]) -> str:
    return plurals.listed(sorted(names))


class Setting:
    def __init__(self, needs: Needs, known: Sequence[SiteStatus]) -> None:
        self.needs = needs
        self.label = needs.label or ("priority" if needs.data == "alerts" else None)
        self.obstacles: list[Obstacle] = []
        """Those that rule out every method."""
        self.notices: list[str] = []
        enrolled = {site.name: site for site in known if not site.revoked}
        self.sites = sorted(set(needs.sites) or (name for name, site in enrolled.items() if site.online))
        # Not the revoked: an invite would let them back in, and erase what they sent.
        self.not_enrolled = sorted(set(self.sites) - {site.name for site in known})
        self._members = [enrolled[name] for name in self.sites if name in enrolled]
        if not needs.sites and (left_out := enrolled.keys() - set(self.sites)):
            self.notices.append(f"Left out, as they are offline: {listed(left_out)}.")
        if revoked := {site.name for site in known if site.revoked} & set(self.sites):
            self._block("sites", f"Revoked: {listed(revoked)}. Leave them out, or use: fedmosaic invite.")
        self._check_presence()
        self.policies = self._read_policies()
        self._check_terms()
        self.private_for: list[Obstacle] = []
        """Each need that calls for an epsilon."""
        self.epsilon, self.delta = self._settle_budget()
        self.masked_for = self._settle_masking()

    def _block(self, need: str, cause: str) -> None:
        self.obstacles.append(Obstacle(need=need, cause=cause))

    def _check_presence(self) -> None:
        dropouts, offline = self.needs.dropouts, [site.name for site in self._members if not site.online]
        if not self.sites:
            self._block("sites", "No site is online. Start one, or name the nodes to deploy.")
        elif dropouts >= len(self.sites):
            self._block("dropouts", f"Of {len(self.sites)} sites, at most {len(self.sites) - 1} may be lost.")
        elif len(offline) > dropouts:
            self._block("sites", f"Offline: {listed(offline)}. Start them, leave them out or allow dropouts.")
        elif offline:
            self.notices.append(f"Offline, and so likely to be lost: {listed(offline)}.")

    def _read_policies(self) -> list[tuple[Policy, list[str]]]:
        """Each distinct policy, with its sites."""
        alike = defaultdict(list)
        for site in self._members:
            alike[json.dumps(site.policy, sort_keys=True)].append(site.name)
        policies = []
        for text, names in alike.items():
            try:
                policies.append((Policy.model_validate_json(text), names))
            except ValidationError:
                self._block("sites", f"The policy of {listed(names)} is from another version of fedmosaic.")
        if asking := [name for policy, names in policies if policy.approve_jobs for name in names]:
            self.notices.append(f"A person must approve the job at {listed(asking)}.")
        return policies

    def _check_terms(self) -> None:
        """By the sites' own code, one need at a time, so that a refusal names the need to change."""
        refusing: dict[tuple[str, str], list[str]] = defaultdict(list)
        # An edge names no data sets: its own sites have them.
        for site in (site for site in self._members if site.datasets):
            try:
                choose_dataset(self.needs.dataset, site.datasets)
            except RefusalError as error:
                refusing["dataset", str(error)].append(site.name)
        tried: dict[str, dict[str, object]] = {
            "label": {"label": self.label},
            "since": {"reading": ReadOptions(since=self.needs.since)},
        }
        for policy, names in self.policies:
            method = (policy.methods or [""])[0]
            plain = Terms(run="advice", method=method, epsilon=1, delta=_USUAL_DELTA, masking=True)
            for need, change in tried.items() if policy.methods != [] else ():
                try:
                    policy.check(plain.model_copy(update=change), "")
                except RefusalError as error:
                    refusing[need, str(error)] += names
            if (label := self.label) and not policy.names_label(label):
                trait = public_trait(label, ["any text"])
                if not policy.shows(label) or (trait and trait.private and not policy.allows_text(label)):
                    refusing["label", "its policy keeps that column at the site"] += names
        for (need, cause), names in refusing.items():
            self._block(need, f"{listed(set(names))}: {cause}.")

    def _settle_budget(self) -> tuple[float, float]:
        """The most that a job with an epsilon may have, and its delta."""
        needs = self.needs
        budgets = {name: policy.budget for policy, names in self.policies if policy.budget for name in names}
        calls = {
            "epsilon": needs.epsilon and "An epsilon is required.",
            "trust": needs.trust == "none"
            and "Only an epsilon holds against an aggregator that crafts tasks.",
            "sites": budgets and f"Only jobs with an epsilon are answered by {listed(budgets)}.",
        }
        self.private_for = [Obstacle(need=need, cause=cause) for need, cause in calls.items() if cause]
        if needs.trust == "none" and (unbound := set(self.sites) - budgets.keys()):
            self.notices.append(f"Without a budget, nothing stops other jobs at {listed(unbound)}.")
        if periodic := [name for name, budget in budgets.items() if budget.period]:
            self.notices.append(f"The budget is per period at {listed(periodic)}, so rows need times there.")
        room = {one.name: self._room(one, budgets[one.name]) for one in self._members if one.name in budgets}
        wanted = needs.epsilon or USUAL_EPSILON
        if spent := [name for name, left in room.items() if left < _LEAST_EPSILON]:
            later = ", or read later rows with since" * bool(set(spent) & set(periodic))
            self._block("sites", f"No budget is left at {listed(spent)}. Leave them out{later}.")
        elif (least := min(room.values(), default=wanted)) < wanted:
            tight = listed(name for name, left in room.items() if left == least)
            self.notices.append(f"Epsilon is lowered to {least:g}, which is all that is left at {tight}.")
            wanted = least
        return wanted, min([_USUAL_DELTA, *(budget.delta for budget in budgets.values())])

    def _room(self, site: SiteStatus, budget: Budget) -> float:
        account, since = site.account, self.needs.since
        if not account or account.left is None:
            return budget.epsilon
        if budget.period and since and account.committed == account.spent:
            start = since.replace(tzinfo=since.tzinfo or UTC).timestamp()
            if all(one.until and one.until.timestamp() <= start for one in account.periods):
                return budget.epsilon
        return account.left

    def _settle_masking(self) -> Obstacle | None:
        """The need that calls for masking, if one does."""
        if asking := [name for policy, names in self.policies if policy.require_masking for name in names]:
            if len(self.sites) - self.needs.dropouts < 2:
                self._block("sites", f"{listed(asking)} demands masking, which takes two sites that stay.")
            return Obstacle(need="sites", cause=f"Masking is demanded by {listed(asking)}.")
        if self.needs.trust == "full":
            return None
        if len(self.sites) < 2:
            self.notices += ["One site's sums cannot be masked." for _ in self.sites]
            return None
        if len(self.sites) - self.needs.dropouts == 1:
            self._block(
                "dropouts", "A site that is left alone cannot mask its sums. Allow one dropout fewer."
            )
        return Obstacle(need="trust", cause="The aggregator is not to see each site's sums.")
