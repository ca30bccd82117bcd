import base64
import hashlib
import re
from html.parser import HTMLParser

import numpy as np
import pytest

import fedmosaic
from fedmosaic.data.generated import flows
from fedmosaic.data.schema import Schema
from fedmosaic.percentages import percent
from fedmosaic.report.page import render
from fedmosaic.steps.drift import DriftResult, DriftTest
from fedmosaic.steps.evaluation import ClassQuality, Flagged, Quality, Scorecard, SiteQuality, quality
from fedmosaic.steps.metrics import Metrics, SiteMetrics


class Page(HTMLParser):
    """The report as a reader sees it: its text, and its tables by their label."""

    def __init__(self, metrics):
        super().__init__()
        self.html = render(metrics)
        self.tags, self.attributes, self.tables = set(), set(), {}
        self._words, self._cell = [], None
        self.feed(self.html)
        self.text = " ".join("".join(self._words).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)
        if label := dict(attributes).get("aria-label"):
            self._table = self.tables[label] = []
        elif tag == "tr":
            self._table.append([])
        elif tag in ("td", "th"):
            self._cell = ""

    def handle_endtag(self, tag):
        if tag in ("td", "th"):
            self._table[-1].append(self._cell.strip())
            self._cell = None

    def handle_data(self, data):
        self._words.append(data)
        if self._cell is not None:
            self._cell += data


def site(rows, lost=None):
    sent = {"profile": 900, "fit": 20_000, "refine": 5_000, "evaluate": 100}
    return SiteMetrics(training_rows=rows, bytes_sent=sent, lost=lost)


def job(classes, confusion, sites, by_site=None, **changes):
    """Metrics for a confusion matrix whose first class is benign. No row is unfamiliar."""
    matrix = np.array(confusion)
    overall = quality(matrix, Schema.model_construct(classes=classes, benign=classes[:1]))
    scored = {
        name: ClassQuality(
            rows=row.sum(),
            unfamiliar_rate=0,
            alert_rate=row[1:].sum() / row.sum(),
            precision=row[code] / column.sum() if column.any() else None,
            recall=row[code] / row.sum(),
            f1=2 * row[code] / (row.sum() + column.sum()),
        )
        for code, (name, row, column) in enumerate(zip(classes, matrix, matrix.T, strict=True))
        if row.any()
    }
    scorecard = Scorecard(
        overall=overall,
        classes=scored,
        not_evaluated=[name for name in classes if name not in scored],
        benign=Flagged(rows=matrix[0].sum(), unfamiliar_rate=0, alert_rate=overall.false_alarm_rate),
        unknown_classes=None,
        unlabelled=None,
        confusion=matrix.tolist(),
        by_site=by_site or {},
    )
    fields = {
        "method": "mosaic", "settings": {}, "seed": 0, "holdout": 0.2, "balance": "none", "label": "label",
        "classes": classes, "benign": classes[:1], "macro_f1": overall.macro_f1,
        "false_alarm_rate": overall.false_alarm_rate, "evaluation": scorecard, "drift": None,
        "importance": {"bytes": 0.75, "port": 0.25}, "columns_left_out": {}, "classes_left_out": {},
        "notices": [], "sites": sites, "exchanges": {"profile": 1},
    }  # fmt: skip
    return Metrics(**fields | changes)


def compared(together, alone):
    joint, own = (
        Quality(rows=50, accuracy=1, macro_f1=f1, false_alarm_rate=0.02) for f1 in (together, alone)
    )
    return SiteQuality(together=joint, alone=own)


def drifted(places):
    same = {"by_time": False, "reference_rows": 30, "current_rows": 10, "divergence": 1, "p_value": 0.01}
    tests = [DriftTest(site=at, of_class=of_class, drift=True, **same) for at, of_class in places]
    return DriftResult(drift=True, p_value=0.01, alpha=0.05, tests=tests)


def small(**changes):
    return job(
        ["benign", "scan", "flood", "worm"],
        [[980, 15, 5, 0], [10, 80, 10, 0], [60, 10, 30, 0], [0, 0, 0, 0]],
        {
            "north": site({"benign": 500, "scan": 400}),
            "south": site({"benign": 500, "flood": 400, "worm": 9}),
            "west": site({"benign": 500}, lost="it timed out"),
            "east": site({}, lost="it timed out"),
        },
        {"north": compared(0.8, 0.9), "south": compared(0.7, 0.65)},
        **changes,
    )


def test_the_headline_gives_the_alert_rates_and_warns_of_what_they_hide():
    text = Page(small()).text
    assert "alerts on 65.0% of attack traffic and 2.0% of benign traffic" in text
    assert "It gives 55.0% of attack rows the right name" in text
    assert "Mostly missed: flood." in text
    assert "too few held-out rows at every site: worm." in text
    assert "Dropped out of the job: west, east (it timed out)" in text


def test_classes_and_confusion_read_the_right_way_round():
    tables = Page(small()).tables
    assert tables["Results for each class"][3:] == [
        ["flood", "30.0%", "66.7%", "0.414", "40.0%", "0%", "100", "400"],
        ["worm", "Not evaluated", "9"],
    ]
    assert tables["Confusion matrix"][3] == ["flood", "60", "10", "30", "·"]


def test_gains_cover_unseen_attacks_and_admit_where_alone_is_better():
    page = Page(small())
    assert page.tables["Attacks that each site never saw"][1:] == [
        ["north", "30.0%", "40.0%", "flood, worm", "scan"],
        ["south", "80.0%", "90.0%", "scan", "flood, worm"],
        ["west", "55.0%", "65.0%", "scan, flood, worm", "none"],
    ]
    assert [row[:4] for row in page.tables["The joint model against each site’s own"][2:]] == [  # noqa: RUF001
        ["north", "0.800", "0.900", "-0.100"],
        ["south", "0.700", "0.650", "+0.050"],
    ]
    assert "higher macro-F1 at 1 of 2 sites" in page.text


def test_it_accounts_for_every_byte_and_claims_no_differential_privacy():
    page = Page(small())
    assert page.tables["Bytes that each site sent"][1] == [
        "north",
        "26.0 kB",
        "25.0 kB",
        "900 B",
        "0 B",
        "100 B",
    ]
    assert "a safeguard, not differential privacy" in page.text


def test_what_was_left_out_comes_with_its_reason():
    columns = {"src": "it holds addresses", "ts": "it holds times", "dst": "it holds addresses"}
    text = Page(small(columns_left_out=columns, classes_left_out={"rare": "it is too rare"})).text
    assert "src, dst: it holds addresses. ts: it holds times." in text
    assert "rare: it is too rare." in text


def test_drift_that_goes_by_file_order_says_so():
    page = Page(small(drift=drifted([("north", "scan"), ("north", None)])))
    assert "differ from the earlier ones at north." in page.text
    assert "no times at north" in page.text
    assert [row[1] for row in page.tables["Where traffic drifted"][1:]] == ["scan", "all rows"]


@pytest.mark.parametrize(
    ("share", "shown"), [(0, "0%"), (1e-5, "<0.1%"), (0.1234, "12.3%"), (0.99999, ">99.9%"), (1, "100%")]
)
def test_a_few_mistakes_do_not_round_away(share, shown):
    assert percent(share) == shown


@pytest.mark.parametrize("classes", [3, 20])
def test_names_stay_text_wherever_they_appear(classes):
    odd = '"><script onload=x>{{7*7}}%s&amp;'
    names = [f"{odd}{number}" for number in range(classes)]
    page = Page(
        job(
            names,
            np.ones((classes, classes), int),
            {odd: site({names[1]: 9}, lost=odd), "other": site({names[2]: 9})},
            {odd: compared(0.5, 0.6)},
            method=odd,
            label=odd,
            settings={odd: odd},
            importance={odd: 1.0},
            columns_left_out={odd: odd},
            classes_left_out={odd: odd},
            notices=[odd] * 7,
            drift=drifted([(odd, odd)]),
            exchanges={odd: 1},
        )
    )
    assert "script" not in page.tags
    assert "onload" not in page.attributes
    assert page.text.count("onload") == page.text.count(odd) > 20


def test_the_page_loads_nothing_and_its_policy_admits_only_its_own_style():
    page = Page(small())
    style = re.search("<style>(.*)</style>", page.html, re.DOTALL)[1]
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    assert f"default-src 'none'; style-src 'sha256-{digest}';" in page.html
    assert not page.attributes & {"src", "href", "style"}
    assert not re.search(r"url\(|@import", style)


def test_a_large_job_stays_readable():
    classes = [f"class-{number}" for number in range(100)]
    confusion = np.eye(100, dtype=int) * 500 + 1
    confusion[7, 3] = 200
    sites = {f"site-{n}": site({classes[0]: 90, name: 90}) for n, name in enumerate(classes)}
    page = Page(
        job(
            classes,
            confusion,
            sites,
            dict.fromkeys(sites, compared(0.8, 0.9)),
            importance={f"column-{number}": 1 / 2000 for number in range(2000)},
            columns_left_out={f"id-{number}": "it counts rows" for number in range(1000)},
            drift=drifted((name, None) for name in sites),
        )
    )
    assert len(page.html) < 200_000
    assert len(page.tables["Results for each class"]) == 101
    assert page.tables["Commonest mix-ups"][1][:3] == ["class-7", "class-3", "200"]
    assert "Not shown: 1,985 columns" in page.text
    assert "id-39 and 960 more" in page.text


@pytest.mark.parametrize(
    ("classes", "options", "said", "unsaid"),
    [
        (["benign", "flood"], {"label": "label"}, "of attack traffic and", "not been tested"),
        (["benign", "flood"], {"label": "label", "holdout": 0}, "No rows were held out", "Macro-F1"),
        (["benign"], {"label": "label"}, "was not tested on attacks", "What each site gains"),
        (["botnet", "flood"], {"label": "label"}, "names the right class for", "Attacks caught"),
        (["benign"], {"drop": ["label"]}, "own traffic as unfamiliar", "Class by class"),
        (["benign"], {"drop": ["label"], "holdout": 0}, "and has not been tested", "It was tested"),
    ],
)
def test_each_kind_of_job_claims_only_what_was_measured(classes, options, said, unsaid):
    sites = [flows(300, seed, classes) for seed in (1, 2)]
    text = Page(fedmosaic.train(sites, drift="off", settings={"refine": 0}, **options).metrics).text
    assert said in text
    assert unsaid not in text
    assert "None" not in text
