import re
from pathlib import Path

from docs.generate_settings import PAGE, page

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *ROOT.glob("docs/*.md")]


def test_the_settings_reference_is_fresh():
    assert PAGE.read_text(encoding="utf-8") == page(), "run: python -m docs.generate_settings"


def test_every_metric_with_a_fixed_name_is_explained():
    sources = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("learning/**/*.py"))
    names = set(re.findall(r'"((?:train|policy|value|loss|reward|optimiser|time)/\w+)"', sources))
    explained = set(re.findall(r"`(.*?)`", (ROOT / "docs/metrics.md").read_text(encoding="utf-8")))
    assert len(names) > 15 and names <= explained


def test_links_lead_somewhere():
    for path in PAGES:
        for target in re.findall(r"\]\(([^)#:]+)[)#]", path.read_text(encoding="utf-8")):
            assert (path.parent / target).exists(), f"{path.name} links to {target}"
