"""The report in headless Chromium."""

import shutil
from xml.etree import ElementTree

import pytest

from environment import GAMES, PeerSet, PeerSpec, Pools
from evaluation.report import write_report
from tests.evaluation.agents import voter
from tests.evaluation.test_report import run_folder
from tests.tiny_games import Keeper

playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
BROWSERS = ("chromium", "chromium-browser", "google-chrome")
CHROMIUM = next(filter(None, map(shutil.which, BROWSERS)), None)
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no Chromium on PATH")

QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")
NAMES = ("<b>=x", "_$a^$ </script>{{1}}&amp;名")
PEER = '<i>"$'


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    pool = [PeerSet((PeerSpec(Keeper, {"secret": n}, f"{PEER}{n}"),)) for n in range(3)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(GAMES["Guess"], "pools", lambda _: Pools(pool, pool, pool))
        runs = [run_folder(voter(exp_name=name), folder / str(n)) for n, name in enumerate(NAMES)]
        write_report(runs, folder / "report.html", repeats=2)
    return folder / "report.html"


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        flags = [f"--disable-{feature}" for feature in QUIET]
        yield (browser := driver.chromium.launch(executable_path=CHROMIUM, args=flags))
        browser.close()


@pytest.fixture
def page(browser, report):
    """Every test also requires a silent console, and no request but for the file."""
    page, messages, requests = browser.new_page(offline=True), [], []
    page.on("console", lambda message: messages.append(message.text))
    page.on("pageerror", lambda error: messages.append(str(error)))
    page.on("request", lambda request: requests.append(request.url))
    page.clock.install(time=0)
    page.goto(report.as_uri())
    page.clock.pause_at(3600)
    yield page
    page.context.close()
    assert (messages, requests) == ([], [report.as_uri()])


def position(page):
    return page.inner_text("#position")


def panel_texts(page):
    return page.eval_on_selector_all(
        "#panel use",
        """uses => uses.flatMap(use => [...document.querySelectorAll(use.href.baseVal + " text")])
                       .map(text => text.textContent)""",
    )


def test_names_stay_text(page):
    assert page.locator("b, i").count() == 0
    assert page.title() == f"Guess: {', '.join(NAMES)}"
    assert page.locator(".run .name").all_inner_texts() == list(NAMES)
    legend = page.locator("#adaptation figure").first.locator("text").all_text_contents()
    assert set(NAMES) < set(legend)
    assert f"{PEER}1" in page.locator("#peers text").all_text_contents()
    assert page.locator("option").first.inner_text() == f"{NAMES[0]} with {PEER}0"
    assert f"{PEER}0" in panel_texts(page)


def test_buttons_slider_and_keys_move_the_replay(page):
    for control, place in [
        ("#back", (1, 0)),
        ("#forward", (1, 1)),
        ("#next-episode", (2, 0)),
        ("#next-episode", (3, 0)),
        ("#back", (2, 1)),
        ("#previous-episode", (2, 0)),
        ("#previous-episode", (1, 0)),
    ]:
        page.click(control)
        assert position(page) == "episode {}, step {}".format(*place)
    page.fill("#slider", "5")
    assert (position(page), panel_texts(page)[0]) == ("episode 3, step 1", "Episode 3 of 4")
    keys = {"ArrowLeft": 4, "Shift+ArrowRight": 6, "Home": 0, "ArrowRight": 1, "End": 7}
    for key, index in (keys | {"Shift+ArrowLeft": 6}).items():
        page.keyboard.press(key)
        assert page.input_value("#slider") == str(index)


def test_play_runs_to_the_end_and_can_be_paused(page):
    page.click("#play")
    page.clock.run_for(1150)
    page.click("#play")
    page.clock.run_for(5000)
    assert position(page) == "episode 2, step 0"
    page.focus("#player")
    page.keyboard.press(" ")
    assert page.inner_text("#play") == "Pause"
    page.clock.run_for(5000)
    assert (position(page), page.inner_text("#play")) == ("episode 4, step 1", "Play")


def test_the_belief_changes_as_the_peer_is_seen(page):
    page.click("#forward")
    page.select_option("#period", index=1)
    chances = [[text for text in panel_texts(page) if text.endswith("%")]]
    page.click("#forward")
    chances.append([text for text in panel_texts(page) if text.endswith("%")])
    assert chances == [["100%", "0%", "0%"], ["0%", "100%", "0%"]]
    assert page.eval_on_selector("#board", "svg => svg.getBBox().width") > 100


def test_a_chart_is_saved_as_svg(page):
    with page.expect_download() as download:
        page.locator(".save").first.click()
    assert download.value.suggested_filename == "Success-rate-by-episode.svg"
    assert NAMES[0] in ElementTree.parse(download.value.path()).getroot().itertext()


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340
