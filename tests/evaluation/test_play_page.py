"""A scripted person plays in headless Chromium. Set PLAY_SCREENSHOTS to a folder to see it."""

import csv
import functools
import os
import random
import secrets
import time
from contextlib import contextmanager

import pytest
import torch

from environment.overcooked.peer import ScriptedCook
from environment.saved_games import ROW, SavedGame
from evaluation.play.visits import FreePlay
from tests.evaluation.serving import GAMES, partner, serving
from tests.evaluation.test_report_page import browser  # noqa: F401

pytest.importorskip("aiohttp", reason="aiohttp is not installed")
KEYS = {"up": "ArrowUp", "down": "s", "left": "ArrowLeft", "right": "d", "use": " ", "wait": "."}
WIDE, NARROW = {"width": 1100, "height": 760}, {"width": 390, "height": 760}

# It runs in the page, where a move costs far less than one that the driver makes.
PERSON = """async (episodes) => {
  const byId = (id) => document.getElementById(id);
  const frame = () => new Promise((done) => {
    const watch = new MutationObserver(() => (watch.disconnect(), done()));
    watch.observe(byId("game"), { attributeFilter: ["data-frame"] });
  });
  const codes = {
    up: "ArrowUp", down: "KeyS", left: "ArrowLeft", right: "KeyD", use: "Space", wait: "Period",
  };
  document.body.hidden = true; // Painting every frame would double the cost.
  for (let seed = 1; ; await frame()) {
    const legal = [...byId("buttons").children].filter((button) => !button.disabled);
    const button = legal[(seed = (seed * 48271) % 2147483647) % legal.length];
    if (!byId("next").hidden) {
      if (byId("scores").children.length === episodes) return (document.body.hidden = false);
      byId("next").click();
    } else if (button?.className) {
      for (const type of ["keydown", "keyup"]) {
        const code = codes[button.className];
        document.body.dispatchEvent(new KeyboardEvent(type, { code, bubbles: true }));
      }
    } else button?.click();
  }
}"""


@pytest.fixture(scope="module")
def tab(browser):  # noqa: F811
    yield (page := browser.new_page(viewport=WIDE))
    page.context.close()


@pytest.fixture
def visit(tab, monkeypatch):
    """Every visit also requires a silent console, and no request to anywhere but its server."""
    monkeypatch.setattr("evaluation.play.server.MESSAGES_A_SECOND", 10**6)  # Nobody is this fast.
    monkeypatch.setattr(secrets, "randbits", random.Random(0).getrandbits)

    @contextmanager
    def opened(*agents, **flags):
        messages, requests = [], []
        listeners = {
            "console": lambda message: messages.append(message.text),
            "pageerror": lambda error: messages.append(str(error)),
            "request": lambda request: requests.append(request.url),
            "websocket": lambda socket: requests.append(socket.url.replace("ws", "http", 1)),
        }
        with serving(*agents, **flags) as served:
            for event, listener in listeners.items():
                tab.on(event, listener)
            tab.goto(served.link)
            try:
                yield tab, served
            finally:
                tab.goto("about:blank")
                for event, listener in listeners.items():
                    tab.remove_listener(event, listener)
        assert (messages, set(requests)) == (
            [],
            {served.link, served.link.replace(served.root, f"{served.root}socket")},
        )

    return opened


def with_partner(game, folder, speed=0):
    (folder / "games").mkdir()
    return {"new_visit": functools.partial(FreePlay, [partner(game)], folder, speed)}


def look(page, name):
    if folder := os.environ.get("PLAY_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}-{page.viewport_size['width']}.png", full_page=True)


def check_layout(page, name, *needed):
    """Nothing is wider than the screen, and what is needed is on it."""
    for size in (NARROW, WIDE):
        page.set_viewport_size(size)
        look(page, name)
        width, bottoms = page.evaluate(
            """ids => [document.documentElement.scrollWidth,
                ids.map(id => scrollY + document.getElementById(id).getBoundingClientRect().bottom),
            ]""",
            needed,
        )
        assert width <= size["width"] and all(0 < each <= size["height"] for each in bottoms)


def scores(page):
    """Those on the page, which rounds them."""
    texts = page.locator("#scores li").all_inner_texts()
    return pytest.approx([float(text.split()[-1].replace("−", "-")) for text in texts], abs=0.0051)


def bars(page):
    return dict(
        page.eval_on_selector_all(
            ".bar", "bars => bars.map(b => [b.children[1].textContent, b.children[2].value])"
        )
    )


@pytest.mark.parametrize("game", [game for game in GAMES if game != "Overcooked"])
def test_a_whole_period_is_played_and_replays_to_the_same_score(game, visit, tmp_path):
    episodes = partner(game).period
    with visit(**with_partner(game, tmp_path)) as (page, _):
        page.wait_for_selector("#buttons button:enabled")
        look(page, f"{game}-start")
        page.evaluate(PERSON, episodes)
        shown = scores(page)
        if partner(game).trained.classifier:
            page.check("#show-belief")
            page.wait_for_selector(".bar")
        check_layout(page, game, "board", "next", "buttons")
    (saved,) = map(SavedGame.read, tmp_path.glob("games/*"))
    assert saved.scores() == shown and len(saved.scores()) == episodes
    assert len({move.actions[saved.header.person] for move in saved.moves}) > 1


def test_over_a_period_of_overcooked_the_belief_settles_on_the_wanted_dish(visit, tmp_path):
    dish = "tomato + carrot"
    torch.manual_seed(0)
    with visit(**with_partner("Overcooked", tmp_path)) as (page, served):
        page.check("#show-belief")
        page.wait_for_selector(".bar")
        before, table = bars(page), served.visits[0].table
        match, roles = table.match, {b[0]: b[2] for b in table.frame()["buttons"]}
        habits = {"likes": dish.split(" + "), "sideways": 0.5, "noise": 0}
        person = ScriptedCook(match.game, match.seat, [habits], 0)
        page.evaluate("document.body.hidden = true")
        while not (match.is_over and len(match.episodes) == 5):
            if match.is_over:
                person.reset(ROW)
            key = "Enter" if match.is_over else KEYS[roles[int(person.act(ROW)[0])]]
            frames = table._frames
            page.keyboard.press(key)
            deadline = time.monotonic() + 30
            while table._frames == frames:
                assert time.monotonic() < deadline
                time.sleep(0.005)
            if match.is_over or key == "Enter":
                page.wait_for_selector(f"#game[data-frame='{frames + 1}']", state="attached")
        page.evaluate("document.body.hidden = false")
        assert before[dish] < 0.3 and bars(page)[dish] > 0.8
        assert page.locator("#scores li").last.get_attribute("class") == "won"
        check_layout(page, "belief", "board", "buttons")
        assert page.locator("#scores").bounding_box()["y"] < 500  # On a laptop's screen too.
        (saved,) = map(SavedGame.read, tmp_path.glob("games/*"))
        assert saved.scores() == scores(page) and len(saved.scores()) == match.partner.period
        page.click("#new-partner")
        page.wait_for_selector("#game[data-frame='0']")
        assert bars(page) == before and not page.locator("#scores li").count()


def test_in_real_time_a_held_key_repeats_until_it_is_let_go(visit, tmp_path):
    with visit(**with_partner("MPE", tmp_path, speed=20)) as (page, served):
        page.wait_for_selector("#buttons button:enabled")
        match = served.visits[0].table.match
        page.keyboard.down("ArrowRight")
        page.wait_for_function("() => document.getElementById('game').dataset.frame >= 8")
        page.keyboard.up("ArrowRight")
        later = match.episodes[0].steps + 8
        page.wait_for_function("n => document.getElementById('game').dataset.frame >= n", arg=later)
    (saved,) = map(SavedGame.read, tmp_path.glob("games/*"))
    actions = [move.actions[1] for move in saved.moves]
    assert set(actions) == {0, 1} and actions.count(1) >= 3 and actions[-2:] == [0, 0]


def test_with_no_agent_the_shipped_ones_are_offered(visit, tmp_path):
    with visit(out=str(tmp_path), token="a secret in the link") as (page, _):
        page.wait_for_selector("#agents button")
        check_layout(page, "menu", "agents")
        assert page.locator("#agents button").count() == 3, "a robot has no seat for a person"
        page.click("#agents button:has-text('Overcooked'):not(:has-text('AI'))")
        page.wait_for_selector("text=The clock starts")
        page.check("#waits")
        page.wait_for_selector("text=The game waits")
        page.click("#buttons .up")
        page.wait_for_selector("text=step 1 of 40")
        page.click("#other-agent")
        page.click("#agents button:has-text('KuhnPoker')")
        page.wait_for_selector("text=Your turn")


def test_a_participant_comes_back_after_closing_the_tab_and_their_text_stays_text(visit, tmp_path):
    (tmp_path / "study.yaml").write_text(
        """
        title: <i>Cards</i>
        consent: We keep <u>your</u> moves.
        agents: {one: kuhn, two: kuhn}
        episodes: 2
        speed: 0
        show_belief: true
        questions:
          - {name: fun, text: <i>Fun?, scale: 7, low: not at all, high: very}
          - {name: again, text: Again?, choices: [<u>yes, no]}
          - {name: comment, text: Anything else?}
        """
    )

    def answer():
        page.wait_for_selector("#questions")  # The last round's form is there, hidden and ticked.
        page.locator("[name=q0]").nth(5).check()
        page.locator("[name=q1]").first.check()
        page.fill("textarea", "=<b>x")
        check_layout(page, "questions")
        assert not page.locator("i, u, #who b").count()
        page.click("#questions button")

    with visit(study=str(tmp_path / "study.yaml"), out=str(tmp_path)) as (page, served):
        page.fill("#name", "<b>=x")
        page.click("#consent button")
        assert page.inner_text("#title") == "<i>Cards</i>" and page.is_visible("#consent")
        check_layout(page, "consent")
        page.check("#agree")
        page.click("#consent button")
        page.check("#show-belief")
        page.wait_for_selector(".bar")
        assert page.inner_text("#who") == "<b>=x" and page.is_hidden("#new-partner")
        page.evaluate(PERSON, 2)
        page.goto("about:blank")
        page.goto(served.link)
        answer()
        page.wait_for_selector("#buttons button:enabled")
        assert page.inner_text("#title") == "Round 2 of 2"
        page.evaluate(PERSON, 2)
        page.check("#show-belief")  # It keeps the focus, and has no use for Enter.
        page.keyboard.press("Enter")
        answer()
        page.click("#another")
        page.wait_for_selector("#consent")
    rows = csv.DictReader((tmp_path / "results.csv").read_text().splitlines())
    told = [[row[key] for key in ("name", "attempts", "fun", "again", "comment")] for row in rows]
    assert told == [["<b>=x", "1", "6", "<u>yes", "'=<b>x"]] * 2
