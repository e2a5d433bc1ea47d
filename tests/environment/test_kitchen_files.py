import numpy as np
import pytest

from environment import UserError
from environment.common.yaml_files import to_yaml
from environment.overcooked.kitchen import BUILT_IN, Kitchen
from tests.environment.kitchens import DOWN, TINY, UP, WAIT, WHOLE_DISH, open_kitchen, play
from tests.environment.tasks import task

DIVIDED = (BUILT_IN / "divided.yaml").read_text()


@pytest.fixture
def saved(tmp_path):
    def save(content):
        path = tmp_path / "my kitchen.yaml"
        path.write_bytes(content if isinstance(content, bytes) else to_yaml(content).encode())
        return str(path)

    return save


def test_rewards(saved):
    rewards = {"delivery": 1000, "progress": 100, "novelty": 10, "step": -1}
    steps = play(open_kitchen(saved(TINY | {"rewards": rewards})), WHOLE_DISH)
    assert sum(steps["reward"]) == 1000 + 5 * 100 + 5 * 10 - len(WHOLE_DISH)


def test_horizon(saved):
    steps = play(open_kitchen(saved(TINY | {"horizon": 3})), [(WAIT, WAIT)] * 3)
    assert steps["truncated"] == [False, False, True]


def test_recipes(saved):
    for recipe, is_served in ((["onion", "tomato"], True), (["onion"], False)):
        steps = play(open_kitchen(saved(TINY | {"recipes": [recipe]})), WHOLE_DISH)
        assert steps["success"][-1] == steps["terminated"][-1] == is_served


def test_rooms(saved):
    rooms = [{"y": "0..1"}, {"y": [2, 3]}]
    for kitchen, sees_other_cook in ((TINY, 1), (TINY | {"rooms": rooms}, 0)):
        env = open_kitchen(saved(kitchen))
        play(env, [(WAIT, DOWN)])
        assert env.observe("cook_0")[5] == sees_other_cook


def test_key_point(saved):
    kitchen = TINY | {"starts": TINY["starts"][::-1]}
    moves = [(WAIT, WAIT), (DOWN, WAIT), (UP, WAIT)]
    assert "key_point" not in play(open_kitchen(saved(kitchen)), moves)
    steps = play(open_kitchen(saved(kitchen | {"key_point": {"y": 2}})), moves)
    assert steps["key_point"] == [False, True, False]


def test_cooks_and_items_fill_their_regions(saved):
    items = [{"kind": "onion", "y": 3, "x": "0..1"}, {"kind": "tomato", "y": 3, "x": "0..2"}]
    starts = [{"x": 3}, {"x": 3}]
    kitchen = TINY | {"items": [*items, TINY["items"][0]], "starts": starts}
    game = task("Overcooked", env_config=saved(kitchen))
    state = game.make(game.pools.train, 200).game.state
    assert np.unique(state.cook, axis=0).tolist() == [[8, 13], [13, 8]]
    plate_tomato_onion = [[7, 15, 16], [7, 16, 15], [7, 17, 15], [7, 17, 16]]
    assert np.unique(state.item_cell, axis=0).tolist() == plate_tomato_onion


@pytest.mark.parametrize(
    "content",
    [
        DIVIDED.encode("utf-8-sig"),
        DIVIDED.replace("\n", "\r\n").encode(),
        DIVIDED.replace("\n", "\r\n").encode("utf-16"),
        ("\ufeff" + DIVIDED).encode("utf-16-be"),
        ("# café\n" + DIVIDED).encode("cp1252"),
        DIVIDED.replace("key_point", "key-point").encode(),
        DIVIDED.replace("\n  ", "\n\t").encode(),
        DIVIDED.replace("-0.2", "\u22120.2").replace(": ", ":\u00a0").encode(),
    ],
    ids=["bom", "crlf", "utf-16", "utf-16-be", "cp1252", "hyphens", "tabs", "pasted"],
)
def test_a_file_reads_the_same_however_it_was_saved(saved, content):
    assert Kitchen.load(saved(content)) == Kitchen.load("divided")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"horizen": 3}, "unknown key 'horizen'. Did you mean horizon"),
        ({"horizon": 0}, "horizon: should be greater"),
        ({"horizon": 1e12}, "horizon: 1,000,000,000,000 is beyond the limit of 1,000,000"),
        ({"rewards": {"step": -1e39}}, "rewards: step: .* beyond the limit"),
        ({"horizon": True}, "horizon needs a number"),
        ({"rewards": {"stepp": 1}}, "rewards: unknown key 'stepp'. Did you mean step"),
        ({"rewards": {"step": float("nan")}}, "rewards: step: should be a finite number"),
        ({"rewards": {"delivery": -1}}, "rewards: delivery: should be greater"),
        ({"map": "XXXXX\nB.?.D\nXXXXX"}, r"map: row y=1 has '\?'"),
        ({"map": "XXXXX\nB..D\nXXXXX"}, "map: row y=1 has 4 tiles, the first 5"),
        ({"map": "XXXXX\nB.X.X\nXXXXX"}, r"map: .*one delivery \(D\)"),
        ({"map": ""}, r"map: .*one cutting board \(B\)"),
        ({"map": "X.XXX\nB.X.D\nXXXXX"}, "map: must have no floor on its border"),
        ({"map": "BD" + "X" * 31}, "map: is larger than the limit of 32"),
        ({"starts": [{"x": 1}]}, "starts: entry 2: is missing"),
        ({"starts": [{"x": 1}, {"x": 1}]}, "starts: entry 2 may be left with no free floor"),
        ({"starts": [{"x": 1}, {"x": 5}]}, r"starts: entry 2: x = \[5\] leaves the map"),
        ({"items": TINY["items"][1:]}, "items: needs exactly one plate"),
        ({"items": [*TINY["items"], {"kind": "fish"}]}, "items: entry 4: kind: .*'fish'"),
        ({"items": [*TINY["items"], TINY["items"][1]]}, "items: entry 4 may be left with no free"),
        ({"items": TINY["items"] + [{"kind": "onion"}] * 30}, "items: .*at most 32"),
        ({"recipes": []}, "recipes: needs at least one"),
        ({"recipes": [["tomato", "carrot"]]}, "recipes: .*carrot.* among items"),
        ({"recipes": [["tomato", "tomato"]]}, "recipes: .*different foods"),
        ({"recipes": [["tomato", "onion", "carrot"]]}, "recipes: entry 1: .*at most 2"),
        ({"rooms": [{"y": 0}]}, "rooms: every cell must lie in exactly one room"),
        ({"rooms": [{}, {"y": 0}]}, "rooms: every cell must lie in exactly one room"),
        ({"handover": {"x": 1, "y": 1}}, "handover: has no counter"),
        ({"pantry": {"y": "2..9"}}, "pantry: y = .* leaves the map, where it is 0..3"),
        ({"pantry": {"y": "3..1"}}, "pantry: y: the span 3..1 runs backwards"),
        ({"pantry": {"y": "top"}}, "pantry: y: .*'top'"),
        ({"key_point": {"y": 0}}, "key_point: has no floor"),
    ],
)
def test_a_mistake_names_its_file_and_cause(saved, change, message):
    with pytest.raises(UserError, match=f"--env-config: .*my kitchen.yaml: {message}"):
        task("Overcooked", env_config=saved(TINY | change))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("horizon: 1\nhorizon: 2", "line 2: horizon is already given on line 1"),
        ("key_point: {}\nkey-point: {}", "line 2: key-point is already given on line 1"),
        ("rewards:\n  step: 1\n  step: 2", "line 3: step is already given on line 2"),
        ("horizon: 1\nmap: [X", "line 3: expected"),
        ("horizon:1", "with a space after the colon"),
        ("# nothing", "is empty"),
        ("horizon: 1", "map: is missing"),
        ("name: salad\nmode: small", "PACE authors' file, drop the flag: their kitchen is the"),
        ("rooms: &again [*again]", "more than the limit"),
    ],
)
def test_broken_yaml_names_its_cause(saved, text, message):
    with pytest.raises(UserError, match=message):
        Kitchen.load(saved(text.encode()))


def test_a_missing_file_says_that_the_flag_can_be_dropped(tmp_path):
    with pytest.raises(UserError, match="Did you mean open.*the flag can be dropped"):
        Kitchen.load("opn")
    with pytest.raises(UserError, match="Cannot read"):
        Kitchen.load(tmp_path)
