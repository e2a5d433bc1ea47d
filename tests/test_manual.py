"""The tutorial works as it is printed, and the manual builds as a site with no broken link."""

import importlib
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from mkdocs.commands.build import build
from mkdocs.config import load_config
from mkdocs.exceptions import Abort
from PIL import Image

from tests.forks import needs_posix
from tests.pages import follow

ROOT = Path(__file__).parents[1]


@needs_posix
def test_the_tutorial_leads_from_a_game_to_a_figure(tmp_path):
    # Validating less often leaves the weights as they are.
    printed = follow("tutorial.md", tmp_path, "--eval-interval 1M")
    assert "No problem was found." in printed and "History helps" in printed
    result = json.loads((tmp_path / "runs/cafes/evaluation.json").read_text())
    first, *_, last = (episode["success"]["mean"] for episode in result["per_episode"])
    assert first < 0.45 and last > 0.65 and result["history_emptied"]["success"]["mean"] < 0.4
    assert (tmp_path / "runs/cafes/report.html").exists()
    with Image.open(tmp_path / "adaptation.png") as drawn:
        assert len(drawn.getcolors(100_000)) > 100


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.ids, self.links, self.loaded = set(), set(), set()
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        found = dict(attributes)
        self.ids.add(found.get("id"))
        if address := found.get("href") or found.get("src"):
            (self.links if tag == "a" else self.loaded).add(address)


def built(site, **changes):
    build(load_config(str(ROOT / "mkdocs.yml"), site_dir=str(site), **changes))
    return site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return built(tmp_path_factory.mktemp("site"))


def test_every_link_and_anchor_of_the_site_exists_and_nothing_is_loaded_from_outside(site):
    pages = {path: Page(path) for path in site.rglob("*.html") if path.name != "404.html"}
    assert {site / "index.html", site / "tutorial.html"} <= pages.keys()
    for path, page in pages.items():
        for address in page.links | page.loaded:
            url = urlsplit(address)
            if url.netloc:
                assert address not in page.loaded, f"{path.name} loads {address}"
                continue
            target = (path.parent / unquote(url.path)).resolve() if url.path else path
            assert target.exists(), f"{path.name} links to {address}"
            if url.fragment:
                assert unquote(url.fragment) in pages[target].ids, f"{path.name}: {address}"


@pytest.mark.parametrize("package", ["rapport", "environment", "learning", "evaluation"])
def test_the_reference_has_every_public_name(site, package):
    names = {f"{package}.{name}" for name in importlib.import_module(package).__all__}
    assert names <= Page(site / f"reference/{package}.html").ids


def test_every_equation_is_drawn(site):
    for source in ROOT.glob("docs/*.md"):
        equations = re.findall(r"```math\n|\$`[^`]+`\$", source.read_text(encoding="utf-8"))
        drawn = (site / f"{source.stem}.html").read_text(encoding="utf-8").count("<math ")
        assert drawn == len(equations), source.name
        assert equations or source.name != "methods.md"


def small_site(project, text):
    (project / "docs").mkdir()
    (project / "examples").mkdir()
    (project / "examples/a b.yaml").write_text("key: <b>\n")
    (project / "README.md").write_text("# Home\n\n## Limits\n\n[page](docs/page.md#page)\n")
    (project / "docs/page.md").write_text(f"# Page\n\n{text}\n")
    plain = {"theme": {"name": None, "custom_dir": str(project / "examples")}, "plugins": []}
    (project / "examples/main.html").write_text("{{ page.content }}")
    return built(
        project / "site", docs_dir=str(project / "docs"), nav=["index.md", "page.md"], **plain
    )


def test_a_link_out_of_docs_leads_to_a_page_with_that_file(tmp_path):
    site = small_site(tmp_path, "[all](../examples) [home](../README.md#limits) `f[0](x)`")
    assert Page(site / "page.html").links == {"#page", "files/examples.html", "index.html#limits"}
    assert "examples/a%20b.yaml.html" in Page(site / "files/examples.html").links
    assert "&lt;b&gt;" in (site / "files/examples/a b.yaml.html").read_text()


@pytest.mark.parametrize(
    "text", ["[a](gone.md)", "[a](../gone.py)", "[a](../README.md#gone)", "$`\\gone x`$"]
)
def test_a_broken_link_anchor_or_equation_stops_the_build(tmp_path, text):
    with pytest.raises(Abort):
        small_site(tmp_path, text)
