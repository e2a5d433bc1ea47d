import csv
import json

import numpy as np
import pytest
import torch

from evaluation import ANALYSES, Analysis, Estimate, OnlineSettings, online_test, plan
from evaluation.export import write_csv, write_json
from evaluation.report import summary as report
from evaluation.report.runs import load_runs
from evaluation.summary import summarise
from evaluation.verdict import judge, sentence
from tests.evaluation.agents import means, opinionated, score, untrained, voter
from tests.evaluation.test_kuhn_values import AGENTS
from tests.evaluation.test_report import BLIND, page_of, run_folder
from tests.tiny_games import LATENT, Guess

JOINT = {"joint_training": True, "history_size": 4}
RECURRENT = JOINT | {"recurrent_policy": True, "rnn_hidden_dim": 8}
META = {"use_meta_episode": True}


def emptied(trained, **settings):
    return score(trained, references=True, **settings).history_emptied


@pytest.mark.parametrize("flags", [{}, {"pop_oldest_episode": True}, {"last_episode_only": True}])
@pytest.mark.parametrize("rows", [4, 1024])
def test_history_helps_in_guess(flags, rows, monkeypatch):
    monkeypatch.setattr(plan, "MOST_ROWS", rows)
    result = score(voter(**flags), references=True, repeats=5)
    found = result.history_emptied
    assert found.scores["success"].table.tolist() == [[1] * 4, [0] * 4, [0] * 4]
    assert found.difference == Estimate(*[pytest.approx((1 / 3 + 3) / 4 - 1 / 3)] * 3)
    assert found.verdict == "helps"
    assert list(result.references) == ["random"]
    assert result.latents.z[:, 1:].any(2).all()


def test_history_hurts_where_the_peer_keeps_changing():
    found = emptied(voter(), peers=[0, 1], switch_after=[1], episodes=2)
    # With its history it always names the peer that has just left.
    assert (found.difference.mean, found.verdict) == (-0.25, "hurts")


@torch.no_grad()
def test_an_agent_that_ignores_its_history_plays_the_very_same_games():
    trained = opinionated("Ragged", **LATENT, history_size=3)
    for weight in trained.policy.encoder.parameters():
        weight.zero_()
    result = score(trained, references=True, repeats=20, switch_after=[1, 2])
    assert result.scores["return"].overall.low < result.scores["return"].overall.high
    assert result.history_emptied.difference == Estimate(0, 0, 0)
    assert result.history_emptied.verdict == "unclear"


def test_the_game_and_its_peers_keep_their_periods(monkeypatch):
    begun = []
    monkeypatch.setattr(Guess, "begin_period", lambda _, rows: begun.append(len(rows)))
    score(voter())
    alone = begun.copy()
    assert "resets" not in emptied(voter(), reward_drop_ratio=0.5).scores
    assert begun == 4 * alone


@pytest.mark.parametrize(
    ("flags", "settings", "is_tested"),
    [
        (LATENT, {"episodes": 2}, True),
        (RECURRENT | META, {}, True),
        (JOINT | META | {"all_has_last_action": True}, {}, True),
        (JOINT | {"all_has_rew_done": True}, {}, True),
        (JOINT | {"all_has_final_obs": True}, {}, True),
        (LATENT, {"episodes": 1}, False),
        (LATENT, {"episodes": 4, "window": 1}, False),
        (LATENT, {"episodes": 4, "references": False}, False),
        (BLIND | {"history_size": 4}, {}, False),
        (JOINT | META, {}, False),
        (JOINT | {"all_has_all_time_steps": True}, {}, False),
        (RECURRENT | {"all_has_last_action": True}, {}, False),
    ],
)
def test_only_an_agent_with_something_to_forget_is_tested(flags, settings, is_tested):
    result = score(untrained("Guess", **flags), **{"references": True} | settings)
    assert bool(result.to_dict()["history_emptied"]) == is_tested
    assert ("history" in summarise(result).lower()) == is_tested


@pytest.mark.parametrize("name", ["own history", "peer's cards", "transformer", "recurrent"])
def test_every_hand_of_kuhn_is_worth_what_the_first_is(name):
    result = score(opinionated("KuhnPoker", **AGENTS[name]), references=True, peers=[5, 7])
    own, found = result.scores["expected_return"], result.history_emptied
    without = found.scores["expected_return"]
    assert without.table == pytest.approx(own.table[:, :1].repeat(4, 1), abs=1e-6)
    assert own.table != pytest.approx(without.table, abs=1e-6)
    assert found.difference.mean == pytest.approx(own.overall.mean - without.overall.mean)


def test_success_counts_as_zero_if_only_the_agent_has_any(monkeypatch):
    def step(game, rows, actions, real=Guess.step):
        outcome = real(game, rows, actions)
        outcome.signals = outcome.signals if outcome.signals["success"].any() else {}
        return outcome

    monkeypatch.setattr(Guess, "signals", ())
    monkeypatch.setattr(Guess, "step", step)
    found = emptied(voter(), peers=[1])
    assert means(found.scores["success"].per_episode) == [0] * 4
    assert found.difference.mean == 0.75


def test_a_headline_that_some_periods_lack_gives_no_verdict(monkeypatch, tmp_path):
    class Patchy(Analysis):
        def after_step(self, step, ended, sheet):
            sheet.write("success", ended[:1], np.nan)

    monkeypatch.setattr(ANALYSES, "get", lambda *_: Patchy)
    result = score(voter(), references=True)
    assert result.history_emptied.verdict is None and "keeping it" not in summarise(result)
    assert "keeping it" not in page_of(run_folder(voter(), tmp_path / "voter"))


def test_no_verdict_without_an_interval():
    result = score(voter(), references=True, repeats=1)
    assert result.history_emptied.verdict is None
    assert "no interval to tell" in summarise(result) and "95%" not in summarise(result)
    quick = online_test(voter(), OnlineSettings(repeats=2), intervals=False)
    assert quick.history_emptied.verdict is None


@pytest.mark.parametrize(
    ("numbers", "opening", "ending"),
    [
        ((0.5, 0.4, 0.6), "History helps:", "+0.500 (95% interval +0.400 to +0.600)."),
        ((-25, -40, -10), "History hurts:", "-25.0 (95% interval -40.0 to -10.0)."),
        ((0.1, 0, 0.2), "History makes no clear", "+0.100 (95% interval 0 to +0.200)."),
        ((0.002, 0.0002, 0.0038), "History helps:", "+0.0020 (95% interval +0.0002 to +0.0038)."),
    ],
)
def test_the_sentence(numbers, opening, ending):
    text = sentence(judge(Estimate(*numbers)), Estimate(*numbers), "return")
    assert text.startswith(opening) and text.endswith(f"the return by {ending}")


def test_text_json_csv_and_progress(tmp_path):
    played = []
    result = online_test(voter(eval_repeats=2), progress=lambda *counts: played.append(counts))
    assert played == [(6, 18), (12, 18), (18, 18)]
    text = summarise(result)
    assert ["history", "emptied", "0.333", "0.333"] in [line.split() for line in text.splitlines()]
    assert "History helps: keeping it between episodes changes the success rate by +0.500" in text
    stored = result.to_dict()["history_emptied"]
    assert (stored["verdict"], stored["difference"]["low"]) == ("helps", 0.5)
    assert stored["success"]["mean"] == pytest.approx(1 / 3)
    write_csv(result, tmp_path / "out.csv", "run")
    with (tmp_path / "out.csv").open(newline="") as file:
        players = dict.fromkeys(line["player"] for line in csv.DictReader(file))
    assert list(players) == ["agent", "history emptied", "random"]


def test_each_run_of_a_report_has_its_own_emptied_score(tmp_path):
    agents = {"voter": voter(), "plain": untrained("Guess", **JOINT), "other": voter()}
    with torch.no_grad():
        agents["other"].policy.actor.heads["action"].weight.zero_()
    folders = [run_folder(trained, tmp_path / name) for name, trained in agents.items()]
    (group,) = report.summarise(load_runs(folders, 2)).groups
    assert [(row.name, row.run and row.run.name) for row in group.rows] == [
        ("voter", "voter"),
        ("history emptied", "voter"),
        ("plain", "plain"),
        ("other", "other"),
        ("history emptied", "other"),
        ("random", None),
    ]
    page = page_of(*folders)
    assert "<strong>voter.</strong> History helps" in page and "+50.0 percentage points" in page
    assert "<strong>other.</strong> History makes no clear" in page and "<strong>plain" not in page


def test_an_older_evaluation_json_is_reported_as_it_is(tmp_path):
    folder = run_folder(voter(), tmp_path / "voter")
    write_json(online_test(voter(eval_repeats=2)), file := folder / "evaluation.json")
    assert "History helps" in page_of(folder)
    older = json.loads(file.read_text())
    del older["history_emptied"]
    file.write_text(json.dumps(older))
    page = page_of(folder)
    assert "83.3%" in page and "history emptied" not in page.lower()
