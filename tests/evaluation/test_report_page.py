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
    if not CHROMIUM:  # For the modules that borrow this fixture.
        pytest.skip("there is no Chromium on PATH")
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
    assert (messages, set(requests)) == ([], {report.as_uri()})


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


def test_after_back_the_list_names_the_replay_that_is_shown(page):
    page.select_option("#period", index=1)
    page.click("#forward")
    page.goto("about:blank")
    page.go_back()
    named = page.locator("option:checked").inner_text()
    assert named.split(" with ")[1] in panel_texts(page)
    episode, step = divmod(int(page.input_value("#slider")), 2)
    assert position(page) == f"episode {episode + 1}, step {step}"


def test_keys_mean_the_same_whatever_was_used_last(page):
    page.focus("#period")
    page.keyboard.press("ArrowDown")
    page.keyboard.press("ArrowRight")
    assert page.eval_on_selector("#period", "list => list.selectedIndex") == 1
    assert position(page) == "episode 1, step 1" and f"{PEER}1" in panel_texts(page)
    page.keyboard.press(" ")
    assert page.inner_text("#play") == "Pause"
    for button in ("#next-episode", "#play"):
        page.click(button)
        before = position(page), page.inner_text("#play")
        page.keyboard.press(" ")
        assert position(page) == before[0] and page.inner_text("#play") != before[1]
        page.keyboard.press(" ")
    page.focus("#forward")
    page.keyboard.press("Enter")
    assert position(page) == "episode 2, step 1"


def test_the_page_says_what_it_shows_and_what_it_leaves_out(page):
    assert "leave out the spread between training seeds" in page.inner_text("#scores .warning")
    assert {"random", "Success rate", "Period"} < set(page.locator("dt").all_inner_texts())
    assert all(mark in page.inner_text("#legend") for mark in ("✓ is", "orange row", "blue edge"))


def test_a_saved_heat_map_is_vectors_and_names_the_worst_peers(page):
    with page.expect_download() as download:
        page.locator("#peers .save").first.click()
    svg = ElementTree.parse(download.value.path()).getroot()
    assert svg.find(".//{*}image") is None
    # The voter's first guess is 0, so it misses once in four against the other two.
    assert "worst peer: 2 are tied, mean 75.0%" in svg.itertext()


def test_a_phone_shows_the_controls_the_game_and_the_belief_together(page):
    page.set_viewport_size({"width": 390, "height": 500})
    page.eval_on_selector(".controls", "controls => controls.scrollIntoView()")
    for part in ("#play", "#board", "#belief"):
        playwright.expect(page.locator(part)).to_be_in_viewport(ratio=0.99)
    assert page.locator("#belief").bounding_box()["width"] >= 310  # Its text is not shrunk.
    page.eval_on_selector("#results", "results => results.scrollIntoView()")
    playwright.expect(page.locator("#play")).to_be_in_viewport(ratio=0.99)


def keeps_row_names(page, table):
    """Whether the first name stays where it is, and on top, once the table has been scrolled."""
    return page.locator(table).first.evaluate(
        """table => {
          const name = table.querySelector("tbody th");
          name.scrollIntoView({block: "center"});
          const { x, y } = name.getBoundingClientRect();
          table.scrollLeft = 1000;
          return table.scrollLeft > 50 && name.contains(document.elementFromPoint(x + 5, y + 5));
        }"""
    )


def test_a_scrolled_table_keeps_its_row_names(page):
    page.set_viewport_size({"width": 390, "height": 700})
    assert keeps_row_names(page, "#scores .scroll")


def test_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 340, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") == 340
