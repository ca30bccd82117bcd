"""A watcher's counts and its monitor, for Prometheus."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from fedmosaic.serving.monitor_metrics import MonitorCollector
from fedmosaic.serving.watching.watcher import Watcher

_MEANINGS = {
    "rows": "Rows that were judged.",
    "bad_lines": "Lines that could not be read, and were skipped.",
    "alerts": "Alerts that were written.",
    "grouped": "Flows that were counted under an earlier alert.",
    "suppressed": "Flows whose alert was suppressed.",
    "held_back": "Flows whose alert the budget held back.",
    "gaps": "Rotations after which the old file could not be found.",
}


class _Counts(Collector):
    def __init__(self, watcher: Watcher) -> None:
        self._watcher = watcher

    def collect(self) -> Iterator[Metric]:
        for name, count in self._watcher.counts().items():
            yield CounterMetricFamily(f"fedmosaic_watch_{name}", _MEANINGS[name], count)
        if budget := self._watcher.budget:
            meaning = "The score that an alert needs under the budget."
            yield GaugeMetricFamily("fedmosaic_watch_threshold", meaning, budget.threshold)


def registry_of(watcher: Watcher) -> CollectorRegistry:
    registry = CollectorRegistry()
    registry.register(_Counts(watcher))
    registry.register(MonitorCollector(watcher.status))
    return registry
