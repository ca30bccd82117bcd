"""The manual's links lead somewhere, and its examples run as they are written."""

import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from fedmosaic.data.generated import write_sites

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def example(page, language):
    return re.search(f"```{language}\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL)[1]


def prose(page):
    return re.sub("```.*?```", "", page.read_text(encoding="utf-8"), flags=re.DOTALL)


def links(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """As GitHub spells them."""
    headings = re.findall("^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_link_leads_to_a_file_and_a_heading():
    assert not [
        f"{page.name}: {path.name}#{anchor}"
        for page in PAGES
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]


def test_the_readme_lists_every_page():
    assert set(PAGES) - {path for path, _ in links(ROOT / "README.md")} == set()


def test_the_readmes_python_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_sites(Path("demo"), rows=300)
    exec(example("README.md", "python"), {})
    assert "macro_f1" in capsys.readouterr().out


@pytest.mark.slow
def test_the_example_method_trains(tmp_path):
    page = "docs/adding-a-method.md"
    (tmp_path / "bayes.py").write_text(example(page, "python"))
    entries = tomllib.loads(example(page, "toml"))["project"]["entry-points"]["fedmosaic.methods"]
    # What pip would write, without a change to this environment.
    (installed := tmp_path / "bayes-0.1.0.dist-info").mkdir()
    (installed / "entry_points.txt").write_text(f"[fedmosaic.methods]\nbayes = {entries['bayes']}")
    write_sites(tmp_path / "demo")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        example(page, "sh").splitlines()[-1],
        shell=True,
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert "Trained bayes across 5 sites" in done.stdout, done.stderr
    assert float(re.search(r"macro-F1 ([\d.]+),", done.stdout)[1]) > 0.6
