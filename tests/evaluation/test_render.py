import sys

import numpy as np
import pytest
import torch
from PIL import Image, ImageSequence

from environment import GAMES, Task
from environment.kuhn import rules
from environment.overcooked.state import KINDS
from evaluation.__main__ import main
from evaluation.render import PAINTERS, RecordingSettings, record
from evaluation.render.painters import foods
from evaluation.render.panel import panel
from evaluation.render.raster import rasterise, shorten
from evaluation.render.scene import AGENT, Box, Scene, Text, signed
from learning.algo.pace import Classifier
from tests.evaluation.agents import opinionated, saved, untrained, voter
from tests.tiny_games import LATENT

ROW = np.array([0])


def recorded(trained, **settings):
    return record(trained, trained.task(), RecordingSettings.read(settings))


def with_classifier(env_name, **flags):
    """Its classifier finds every training peer equally likely."""
    trained = untrained(env_name, **LATENT | {"history_size": 2} | flags)
    trained.classifier = Classifier(8, trained.policy.spec.label_sizes)
    for weight in trained.classifier.parameters():
        weight.data.zero_()
    return trained


def texts(scene):
    shapes = [shape for stamp in scene.stamps for shape in stamp.sprite]
    return [shape.text for shape in shapes if isinstance(shape, Text)]


def game_and_painter(name, **options):
    task = Task(name, GAMES[name].Settings.read(options))
    game = task.game_class(task.settings, 1, 0)
    game.reset(ROW)
    return game, PAINTERS[name](task, task.pools.eval[0])


def frames(path):
    with Image.open(path) as gif:
        return [
            (np.array(f.convert("RGB")), f.info["duration"]) for f in ImageSequence.Iterator(gif)
        ]


@pytest.fixture
def folder(tmp_path):
    return saved(voter(), tmp_path / "voter")


def test_belief_and_results_follow_what_the_agent_has_seen():
    recording = recorded(voter(), peer=2)
    assert [(each.total, each.success) for each in recording.endings] == [(0, False)] + [
        (1, True)
    ] * 3
    moments = recording.moments
    assert [(m.episode, m.step) for m in moments] == [(e, s) for e in range(4) for s in (0, 1)]
    assert [m.beliefs[0].chances.argmax() for m in moments] == [0] + [2] * 7
    assert moments[0].beliefs[0].truth == 2
    assert "✗" not in texts(panel(recording, moments[0]))
    last = texts(panel(recording, moments[-1]))
    assert (last.count("✗"), last.count("✓"), last[0]) == (1, 3, "Episode 4 of 4")


def test_an_episode_ends_on_its_last_state_not_the_next_one():
    recording = recorded(untrained("KuhnPoker", history_size=30))
    ends = [moment for moment in recording.moments if moment.ends_episode]
    assert len(ends) == 30
    for moment in ends:
        winner = "Agent" if moment.total > 0 else "Opponent"
        assert f"{winner} wins {abs(moment.total):.0f}" in texts(moment.board)


def test_a_seed_fixes_the_period_and_leaves_torch_alone():
    trained = untrained("KuhnPoker", history_size=20)
    before = torch.get_rng_state()
    first, again, other = (recorded(trained, seed=seed).endings for seed in (1, 1, 2))
    assert first == again != other
    assert torch.equal(before, torch.get_rng_state())


def test_deterministic_play_ignores_the_seed():
    trained = untrained("Guess", joint_training=True, history_size=20)
    sampled, fixed = (
        [recorded(trained, seed=seed, deterministic=flag).endings for seed in (1, 2)]
        for flag in (False, True)
    )
    assert sampled[0] != sampled[1] and fixed[0] == fixed[1]


def test_deterministic_play_takes_the_most_likely_latent_too():
    trained = opinionated("Guess", **LATENT | {"deterministic_latent": False, "history_size": 20})
    first, *others = (recorded(trained, seed=seed, deterministic=True).endings for seed in range(4))
    assert others == [first] * 3


def test_training_partners_add_up_by_dish():
    (belief,) = recorded(with_classifier("Overcooked"), peer=3, max_steps=1).moments[0].beliefs
    assert belief.chances == pytest.approx([1 / 9] * 9)
    assert belief.names[belief.truth] == "potato + carrot"


@pytest.mark.parametrize("seed", range(3))
def test_each_belief_is_about_its_own_seat_when_seats_are_shuffled(seed):
    trained = with_classifier("MPE", shuffle_agents=True)
    recording = recorded(trained, pool="train", max_steps=1, seed=seed)
    truths = [belief.names[belief.truth] for belief in recording.moments[0].beliefs]
    assert "; ".join(truths) == recording.painter.peers.name


def test_a_held_out_path_is_not_given_a_right_answer():
    recording = recorded(with_classifier("MPE"), max_steps=1)
    assert texts(panel(recording, recording.moments[0])).count("none of these") == 2


def test_a_privileged_history_is_marked():
    for own, count in ((True, 0), (False, 1)):
        recording = recorded(untrained("Guess", **LATENT | {"self_action_mode": own}))
        assert texts(panel(recording, recording.moments[0])).count("privileged history") == count


def test_the_other_room_is_dimmed():
    game, painter = game_and_painter("Overcooked")
    for ego_y, lit_y, dim_y in ((1, 6, 12), (10, 12, 6)):
        game.state.cook[0, 0] = ego_y * game.layout.width + 1
        pixels = np.array(rasterise(painter.board(game)))
        lit, dim = (pixels[40 * y + 20, 20].mean() for y in (lit_y, dim_y))
        assert lit > 200 and dim < 140


def test_each_food_is_drawn_where_it_lies():
    game, painter = game_and_painter("Overcooked")
    game.state.chopped[0, 1] = True
    drawn = {(s.x // 40, s.y // 40): s.sprite for s in painter.board(game).stamps}
    for item, cell in enumerate(game.state.item_cell[0].tolist()[1:], 1):
        look = (foods.CHOPPED if item == 1 else foods.WHOLE)[KINDS[game.layout.kind[item]]]
        assert drawn[cell % 7, cell // 7] == look


@pytest.mark.parametrize("node", [0, rules.FACING_BET, rules.BET_FOLD, rules.BET_CALL])
def test_the_other_card_is_dimmed_unless_it_is_observed(node):
    game, painter = game_and_painter("KuhnPoker")
    game.node[0] = node
    dimmed = [stamp for stamp in painter.board(game).stamps if stamp.opacity < 1]
    hidden = not game.observe(ROW, 0)[0, rules.OTHER_CARD :].any()
    assert texts(Scene(0, 0, dimmed))[:1] == [rules.CARDS[game.cards[0, 1]]] * hidden


@pytest.mark.parametrize(("ego", "seen"), [((0, 0), 1), ((-0.5, 0), 0), ((0.95, 0.95), 9)])
def test_bodies_are_dimmed_unless_they_are_observed(ego, seen):
    game, painter = game_and_painter("MPE")
    agents = [ego, (0.15, 0), (0, -0.5), (0.5, -0.5)]
    game.start_from(0, {"agents": agents, "obstacles": [(-0.5, 0.6), (0, 0.6)]})
    obs = game.observe(ROW, 0)[0]
    assert obs[4:10].sum() + obs[22:25].sum() == seen
    assert sum(stamp.opacity == 1 for stamp in painter.board(game).stamps[-10:]) == 1 + seen


def test_foods_and_foragers_show_their_levels_and_are_dimmed_unless_they_are_observed():
    game, painter = game_and_painter("Foraging", ego_sight=1)
    game.start_from(0, {"players": [(4, 4, 1), (0, 0, 2)], "foods": [(1, 1, 3), (5, 3, 4)]})
    board = painter.board(game)
    assert texts(board) == ["3", "4", "2", "1"]
    assert [stamp.opacity == 1 for stamp in board.stamps[-4:]] == [False, True, False, True]


@pytest.mark.parametrize(("seat", "swapped", "blue"), [(0, 0, 0), (1, 0, 1), (0, 1, 1)])
def test_the_classic_kitchens_agent_is_blue_in_either_seat(seat, swapped, blue):
    game, painter = game_and_painter("OvercookedAI", player_id=seat)
    game.state.swapped[0] = swapped
    cooks = painter.board(game).stamps[-2:]
    assert [(stamp.x, stamp.y) for stamp in cooks] == [(150, 250), (350, 150)]
    assert cooks[blue].sprite[0].fill == AGENT != cooks[1 - blue].sprite[0].fill


@pytest.mark.parametrize("seat", [0, 1])
def test_leducs_table_shows_the_bets_and_dims_what_the_agent_cannot_see(seat):
    game, painter = game_and_painter("LeducPoker", player_id=seat)
    game.start_from(0, {"cards": "KJJ"})

    def after(*actions):
        for action in actions:
            game.step(ROW, [np.array([action])] * 2)
        board = painter.board(game)
        dimmed = [stamp.sprite[1].text for stamp in board.stamps if stamp.opacity < 1]
        return dimmed, set(texts(board))

    assert after()[0] == ["J", "JK"[seat]]
    dimmed, words = after(1, 2, 1, 2)
    assert dimmed == ["JK"[seat]] and {"check, call", "bet", "7", "3"} <= words
    dimmed, words = after(1)
    assert not dimmed and ("Opponent wins 7", "Agent wins 7")[seat] in words


def test_hanabis_table_tells_the_last_move_and_dims_the_agents_hand():
    game, painter = game_and_painter("Hanabi")
    game.start_from(0, {"deck": ["R4", "Y5", "Y1", "R2"]})
    assert [s.sprite[1].text for s in painter.board(game).stamps if s.opacity < 1] == ["4", "5"]
    moves = {5: "Agent hints yellow", 2: "Partner plays yellow 1", 0: "Agent discards red 4"}
    for action, words in moves.items():
        game.step(ROW, [np.array([action])] * 2)
        assert words in texts(painter.board(game))
    assert "score 1   hints 3   lives 1   deck 14" in texts(painter.board(game))


def test_shapes_land_on_their_pixels():
    scene = Scene(10, 4)
    scene.add(Box(0, 0, 2, 2, "#000000"), 1, 1)
    scene.add(Box(0, 0, 1, 1, "#000000"), 5, 0, scale=3, opacity=0.2)
    expected = np.full((4, 10), 255)
    expected[1:3, 1:3], expected[:3, 5:8] = 0, 204
    assert (np.array(rasterise(scene))[..., 0] == expected).all()


def test_numbers_and_names_are_kept_short():
    assert list(map(signed, (2, -0.25001, 0.01, 1234.5))) == ["+2", "−0.3", "0", "+1,234"]
    assert shorten("two\nlines", 100, 12) == "two lines"
    assert shorten("w" * 999, 45, 12) == "www…"


@pytest.mark.parametrize(
    "name", ["Overcooked", "OvercookedAI", "KuhnPoker", "MPE", "Foraging", "Hanabi", "LeducPoker"]
)
def test_a_gif_shows_each_moment(name, tmp_path, capsys):
    trained = with_classifier(name, history_size=8)
    assert main(["render", saved(trained, tmp_path), "--max-steps", "3"]) == 0
    assert "stops after 3 steps" in capsys.readouterr().out
    moments, found = recorded(trained, max_steps=3).moments, frames(tmp_path / "replay.gif")
    assert len(found) == len(moments)
    for moment, (pixels, _) in zip(moments, found):
        board = np.array(rasterise(moment.board), int)
        assert np.abs(pixels[14:, 14:][: len(board), : board.shape[1]] - board).mean() < 1
        assert pixels[0, 0].tolist() == [255, 255, 255]


def test_flags_set_the_size_pace_and_length(folder, tmp_path):
    plain, changed = tmp_path / "plain.gif", tmp_path / "changed.gif"
    assert main(["render", folder, "--out", str(plain)]) == 0
    flags = ["--scale", "2", "--fps", "4", "--episodes", "2"]
    assert main(["render", f"{folder}/checkpoints/latest.pt", "--out", str(changed), *flags]) == 0
    assert [duration for _, duration in frames(plain)] == [100, 1000] * 4
    assert [duration for _, duration in frames(changed)] == [250, 1000] * 2
    assert frames(changed)[0][0].shape[1] == 2 * frames(plain)[0][0].shape[1]


def test_live_play_shows_each_moment_until_escape(folder, monkeypatch):
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    pygame, shown = pytest.importorskip("pygame"), []

    def flip():
        shown.append(pygame.display.get_caption()[0])
        if len(shown) == 3:
            pygame.event.post(pygame.event.Event(pygame.KEYDOWN, key=pygame.K_ESCAPE))

    monkeypatch.setattr(pygame.display, "flip", flip)
    assert main(["render", folder, "--live", "--fps", "50"]) == 0
    assert shown == ["voter"] * 3


def test_live_play_needs_a_display(folder, monkeypatch, capsys):
    monkeypatch.setenv("SDL_VIDEODRIVER", "absent")
    pytest.importorskip("pygame")
    assert main(["render", folder, "--live"]) == 2
    assert "--live needs a display" in capsys.readouterr().err


def test_mp4(folder, tmp_path):
    ffmpeg = pytest.importorskip("imageio_ffmpeg")
    assert main(["render", folder, "--out", str(tmp_path / "a.mp4"), "--fps", "5"]) == 0
    assert ffmpeg.count_frames_and_secs(tmp_path / "a.mp4")[0] == 4 * (1 + 5)


def test_a_missing_extra_is_named(folder, tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "imageio_ffmpeg", None)
    assert main(["render", folder, "--out", str(tmp_path / "a.mp4")]) == 2
    assert 'pip install ".[video]"' in capsys.readouterr().err


def test_gymnasium_draws_its_own_frames(tmp_path):
    pytest.importorskip("pygame")
    assert main(["render", saved(untrained("CartPole-v1"), tmp_path), "--max-steps", "2"]) == 0
    pole = (202, 152, 101)
    assert (frames(tmp_path / "replay.gif")[0][0] == pole).all(2).sum() > 200


@pytest.mark.filterwarnings("ignore:.*render_mode")
def test_an_environment_without_frames_shows_its_observation(tmp_path, capsys):
    import tests.outside_envs  # noqa: F401

    assert main(["render", saved(untrained("Constant-v0"), tmp_path)]) == 0
    assert "for lack of frames" in capsys.readouterr().out
    assert len(frames(tmp_path / "replay.gif")) > 1


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--peer 3", "0 to 2"),
        ("--out a.png", ".gif or .mp4"),
        ("--out nowhere/a.gif", "no folder nowhere"),
        ("--fps 0", "--fps"),
        ("--scale 100", "--scale"),
        ("--pool test", "--pool"),
    ],
)
def test_mistakes_are_named(folder, flags, cause, capsys):
    assert main(["render", folder, *flags.split()]) == 2
    assert cause in capsys.readouterr().err


def test_a_missing_or_damaged_run_is_named(folder, tmp_path, capsys):
    assert main(["render", str(tmp_path / "absent")]) == 2
    assert "no run folder" in capsys.readouterr().err
    (tmp_path / "voter/checkpoints/latest.pt").write_bytes(b"PK")
    assert main(["render", folder]) == 2
    assert "cut short" in capsys.readouterr().err
