"""Matches with a person: what the agent is told, what the person is shown, and what is saved."""

import json

import numpy as np
import pytest
import torch

import environment
from environment import UserError
from environment.hanabi.state import CARD
from environment.kuhn import rules as kuhn
from environment.leduc import rules as leduc
from environment.overcooked_ai.clone import clone_inputs
from environment.overcooked_ai.cook import Cook
from environment.saved_games import ROW, SavedGame
from environment.vector.pool_env import PoolEnv
from evaluation.cloning.played_games import read_played_games
from evaluation.cloning.recorded import samples
from evaluation.play import CONTROLS
from evaluation.play.match import Match, Partner
from evaluation.play.messages import Act
from evaluation.play.table import Table
from evaluation.render import PAINTERS, Painter
from learning import Trained, configure
from learning.acting.player import Player
from learning.checkpoints.trained import new_policy
from rapport.cli import main
from tests.evaluation.agents import untrained
from tests.evaluation.serving import GAMES, partner
from tests.test_docs import ROOT
from tests.tiny_games import LATENT


def any_move(match, random):
    legal = np.flatnonzero(match.legal())
    match.move(int(random.choice(legal)) if len(legal) else None)


def played(game, path, episodes=2, seed=0):
    match, random = Match(partner(game), path, seed), np.random.default_rng(seed)
    for _ in range(episodes):
        match.start_episode()
        while not match.is_over:
            any_move(match, random)
    return match


def test_every_built_in_game_of_several_players_has_controls():
    ours = {name for name, game in environment.GAMES.items() if game.__module__.startswith("env")}
    assert (
        ours - {"Crane", "LeggedForward", "Drawer", "CubeStack", "Pour"}
        == set(CONTROLS)
        == set(GAMES)
    )


@pytest.mark.parametrize("game", GAMES)
def test_each_action_has_one_button(game):
    match = Match(partner(game), None)
    actions = [button.action for button in match.partner.controls.buttons(match.game)]
    assert sorted(actions) == list(range(len(match.legal())))


@pytest.mark.parametrize("game", ["Overcooked", "KuhnPoker"])
@torch.no_grad()
def test_the_agent_remembers_what_it_would_in_an_evaluation(game, tmp_path):
    """A saved match, played again through `PoolEnv`, must leave the agent with the same history."""
    match = played(game, tmp_path / "game.jsonl", episodes=4)
    saved, task = SavedGame.read(tmp_path / "game.jsonl"), match.partner.task
    again, moves, by_seat = saved.header.new_game(), iter(saved.moves), ([], [])
    for _ in range(4):
        again.reset(ROW)
        for move in moves:
            for seat, actions in enumerate(by_seat):
                if again.to_move(ROW) is None or again.to_move(ROW)[0, seat]:
                    actions.append(move.actions[seat])
            again.step(ROW, [np.array([action]) for action in move.actions])
            if move.done:
                break

    class Person(environment.Peer):
        def act(self, rows):
            return np.array([by_seat[1].pop(0)])

    pool = [environment.PeerSet((environment.PeerSpec(Person, {}, "person"),))]
    env = PoolEnv(saved.header.new_game(), pool, task.spec, period_episodes=9)
    player, seen = Player(match.partner.trained.policy, 1), env.observe()
    for action in torch.tensor(by_seat[0])[:, None, None]:
        decision, step = player.decide(seen), env.step(action)
        player.observe(decision, action, step)
        seen = step.next
    (expected,) = match._reader.read(player.decide(seen, noisy=False), env.game)
    assert match.belief().chances == pytest.approx(expected.chances, abs=1e-6)
    assert expected.chances != pytest.approx(Match(match.partner, None).belief().chances, abs=1e-3)


def secrets_of(match):
    """Views of the state that the person may not see now, each with other values for it."""
    game, name = match.game, match.partner.task.name
    if name == "Hanabi":
        own = game.state.hands[0, match.seat, :, CARD]
        return [(own, np.where(own < 0, own, (own + 6) % 10)), (game.state.deck, 0)]
    if name.endswith("Poker"):
        rules, node, agent = kuhn, game.node[0], game.settings.player_id
        rules = leduc if name == "LeducPoker" else rules
        hidden = [agent] * (not rules.IS_SHOWDOWN[node])
        hidden += [leduc.PUBLIC] * (rules is leduc and not rules.IS_PUBLIC[node])
        return [(game.cards[0, at : at + 1], (game.cards[0, at] + 1) % 3) for at in hidden]
    if name == "Overcooked":
        room, state = game.layout.room, game.state
        hidden = np.flatnonzero(room[state.item_cell[0]] != room[state.cook[0, 1]])
        return [(state.chopped[0, at : at + 1], ~state.chopped[0, at]) for at in hidden]
    if name == "MPE":
        bodies = game.state.position[0]
        far = np.linalg.norm(bodies - bodies[1], axis=1) > 0.3
        return [(bodies[at], bodies[at] + 0.05) for at in np.flatnonzero(far[:6]) if far[6:].all()]
    foods = game.state.foods[0]
    far = abs(foods[:, :2] - game.state.players[0, 1, :2]).max(1) > 2
    return [(foods[at, 2:], foods[at, 2] + 1) for at in np.flatnonzero(far)]


@pytest.mark.parametrize("game", sorted(GAMES.keys() - {"OvercookedAI"}))
def test_what_the_seat_cannot_see_does_not_change_what_is_sent(game):
    def sent(viewer):
        match.painter.viewer = viewer
        getattr(match.painter, "_trail", []).clear()
        table._board = match.board()
        # A sprite is sent once, and one that differed would have another number.
        return json.dumps([table.introduction(), table.frame() | {"sprites": None}])

    match, random, tried, noticed = Match(partner(game), None, 1), np.random.default_rng(0), 0, 0
    table = Table(match, None, 0, None)
    table.shows_belief = True
    for _ in range(20):
        secrets, before, watched = secrets_of(match), sent(match.seat), sent(None)
        kept = [view.copy() for view, _ in secrets]
        for view, other in secrets:
            view[...] = other
        assert sent(match.seat) == before
        tried, noticed = tried + bool(secrets), noticed + (sent(None) != watched)
        for (view, _), value in zip(secrets, kept):
            view[...] = value
        match.start_episode() if match.is_over else any_move(match, random)
    # A replay's view does show these changes, so the comparison can fail.
    assert tried >= 10 and noticed >= 5


def test_within_a_hand_the_belief_does_not_move():
    match, random, moved = Match(partner("KuhnPoker"), None, 0), np.random.default_rng(0), 0
    for _ in range(10):
        before = match.belief().chances.tolist()
        match.start_episode()
        while not match.is_over:
            assert match.belief().chances.tolist() == before
            any_move(match, random)
        moved += match.belief().chances.tolist() != before
    assert moved >= 5


def test_a_second_click_or_an_illegal_one_plays_nothing():
    table = Table(Match(partner("LeducPoker"), None, 0), None, 0, None)
    for action, frame in ((leduc.FOLD, 0), (leduc.CALL, 7), (leduc.RAISE, 0), (leduc.CALL, 0)):
        table.act(Act(type="act", action=action, frame=frame))
    assert (table._actions.get_nowait(), table._actions.empty()) == (leduc.RAISE, True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version":1', '"version":2', "has version 2"),
        ("rapport-game", "other", "is not a game"),
        ("KuhnPoker", "os:system", "Unknown environment"),
        ('"person":1', '"person":2', "has no seat 2"),
        ('"actions":[0,', '"actions":[99,', "does not follow the rules"),
        ('"rewards":[0.0', '"rewards":[5.0', "line 2 does not follow the rules"),
        ('"done":false}', '"done":', "line 2 is damaged"),
    ],
)
def test_a_changed_file_is_refused(old, new, message, tmp_path):
    played("KuhnPoker", path := tmp_path / "game.jsonl")
    path.write_text(path.read_text().replace(old, new, 1))
    with pytest.raises(UserError, match=message):
        SavedGame.read(path).scores()


def test_a_file_that_was_cut_off_or_saved_by_an_editor_keeps_its_episodes(tmp_path):
    match = played("KuhnPoker", path := tmp_path / "game.jsonl", episodes=3)
    scores, whole = [each.score for each in match.episodes], path.read_bytes()
    path.write_bytes(b"\xef\xbb\xbf" + whole.replace(b"\n", b"\r\n") + b"\r\n")
    assert SavedGame.read(path).scores() == scores
    path.write_bytes(whole[:-9])
    assert SavedGame.read(path).scores() == scores[:2]


@pytest.mark.slow
def test_a_clone_learns_from_the_person_alone_as_either_cook(tmp_path, capsys):
    agent = Partner(
        "it", untrained("OvercookedAI", horizon=90, both_seats=True, joint_training=True)
    )
    (games := tmp_path / "games").mkdir()
    cooks, soups = set(), 0
    for seed in range(4):
        match, seen, done = Match(agent, games / f"{seed}.jsonl", seed), [], []
        (peer,) = next(s.peers for s in agent.task.pools.train if s.peers[0].kind == "independent")
        person = Cook(match.game, match.seat, [peer.parameters], seed)
        for steps in (90, 20):
            match.start_episode()
            person.reset(ROW)
            for _ in range(steps):
                seen.append(clone_inputs(match.game, ROW, match.seat)[0])
                done.append(int(person.act(ROW)[0]))
                match.move(done[-1])
        recorded = list(read_played_games(games / f"{seed}.jsonl"))
        obs, actions = samples(recorded)
        assert np.array_equal(obs, seen) and actions.tolist() == done
        cooks, soups = cooks | {*recorded[0].people}, soups + recorded[0].soups.sum()
    assert cooks == {0, 1} and soups > 0
    played("KuhnPoker", games / "cards.jsonl")
    line = ["clone", "--games", str(tmp_path), "--epochs", "1", "--out", str(tmp_path / "a.npz")]
    assert main(line) == 0 and "Of 440 samples" in capsys.readouterr().out
    assert main([*line, "--half", "test"]) == 2


@pytest.mark.parametrize(
    ("game", "flags", "message"),
    [
        ("Guess", {}, "People can play"),
        ("KuhnPoker", {}, "which training peer"),
        ("KuhnPoker", LATENT | {"self_action_mode": False}, "privileged"),
    ],
)
def test_some_agents_cannot_meet_a_person(game, flags, message):
    with pytest.raises(UserError, match=message):
        Partner("it", untrained(game, **flags))


def test_an_own_game_needs_the_manuals_controls_and_a_painter(monkeypatch):
    monkeypatch.setattr(CONTROLS, "_parts", dict(CONTROLS._parts))
    example = (ROOT / "docs/play.md").read_text(encoding="utf-8").split("```python")[-1]
    own = example.partition("```")[0].replace('"Doors"', '"Guess"')
    exec(own.replace("game.settings.doors", "3"), {})
    trained = untrained("Guess", joint_training=True)
    with pytest.raises(UserError, match="no painter"):
        Partner("it", trained)
    monkeypatch.setitem(PAINTERS._parts, "Guess", Painter)
    table = Table(Match(Partner("it", trained), None), None, 0, None)
    assert table.frame()["buttons"] == [(n, f"Door {n}", "", True) for n in range(3)]


def test_a_self_play_agent_can(tmp_path):
    config = configure("KuhnPoker", multi_agent=2, hidden_dims=[8])
    whole = Trained(new_policy(config, config.task().training_spec), None, [], 1)
    match = Match(Partner("it", whole.seated()), tmp_path / "game.jsonl", 0)
    match.start_episode()
    while not match.is_over:
        match.move(1)
    assert SavedGame.read(tmp_path / "game.jsonl").scores() == [match.episodes[0].score]
    assert match.belief() is None
