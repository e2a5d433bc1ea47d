import json
import re
from pathlib import Path

import numpy as np
import pytest
import torch
from matplotlib.colors import Normalize, to_hex

from evaluation import Estimate, online_test
from evaluation.__main__ import main
from evaluation.export import write_json
from evaluation.report import write_report
from evaluation.report.curves import by_episode, logged
from evaluation.report.heat_maps import cell_colours, draw_heat_map
from evaluation.report.peers import principal_components
from evaluation.report.plotting import new_axes
from evaluation.report.runs import load_runs
from evaluation.report.summary import cell, summarise
from learning.files import checkpoint
from tests.evaluation.agents import saved, untrained, voter
from tests.tiny_games import LATENT

BLIND = {"latent_training": True, "e2e_obj": True, "use_history": False}
LOG = [{"step": 1, "train/return": 0.5}, {"step": 2, "train/return": 1, "validation/return": 2}]


def run_folder(trained, folder, log=LOG):
    saved(trained, folder)
    (folder / "metrics.jsonl").write_text("".join(json.dumps(line) + "\n" for line in log))
    return folder


def page_of(*folders):
    out = folders[0].parent / "page.html"
    write_report(folders, out, repeats=2)
    return out.read_text(encoding="utf-8")


def sections(page):
    return set(re.findall(r'<section id="(\w+)"', page)) - {"scores", "replay", "terms"}


@pytest.fixture
def folder(tmp_path):
    return run_folder(voter(eval_repeats=2), tmp_path / "voter")


def test_the_table_and_curves_hold_the_known_scores(folder):
    (run,) = runs = load_runs([folder], None)
    summary = summarise(runs)
    (group,) = summary.groups
    assert group.conditions == "2 periods of 4 episodes against each of 3 evaluation peer sets"
    assert [row.name for row in group.rows] == ["voter", "history emptied", "random"]
    assert summary.columns[:3] == [
        f"Success rate{end}" for end in ("", ", first episode", ", last episode")
    ]
    assert [mean for mean, _ in group.rows[0].cells[:3]] == ["83.3%", "33.3%", "100.0%"]
    assert by_episode(run.scores, "success")[:2] == pytest.approx(
        np.array([[1, 2, 3, 4], [1 / 3, 1, 1, 1]])
    )


def test_cells_have_the_decimals_that_their_intervals_need():
    assert cell(Estimate(-0.0561, -0.0602, -0.0519), "return") == ("−0.056", "−0.060 to −0.052")
    assert cell(Estimate(1234.5678, 1200, 1260), "return") == ("1,235", "1,200 to 1,260")
    assert cell(Estimate(0, 0, 0), "success") == ("0.0%", "")
    assert cell(None, "accuracy") == ("–", "")


def test_runs_can_be_renamed(folder, tmp_path):
    out = tmp_path / "named.html"
    assert main(["report", str(folder), "--out", str(out), "--names", "Ours"]) == 0
    assert ">Ours<" in out.read_text() and ">voter<" not in out.read_text()
    assert main(["report", str(folder), "--out", str(out), "--names", "a", "b"]) == 2


def test_a_long_log_is_averaged(tmp_path):
    log = [{"step": step, "train/return": 2 * step} for step in range(400)]
    (run,) = load_runs([run_folder(voter(), tmp_path, [*log, {"step": 400}])], None)
    assert logged(run, "train/return")[:, :2].tolist() == [[0.5, 2.5], [1, 5]]
    assert logged(run, "validation/return").size == 0


def test_latents_are_projected_on_their_main_axes():
    last = np.array([[0, 2, 0], [0, -2, 0], [0, 0, 1], [0, 0, -1]]) + 5
    points, shares = principal_components(np.stack([0 * last + 5, last], 1))
    assert shares == pytest.approx([0.8, 0.2])
    assert np.abs(points[:, 1]) == pytest.approx(np.array([[2, 0], [2, 0], [0, 1], [0, 1]]))
    assert not points[:, 0].any()


@pytest.mark.parametrize(
    ("change", "repeats", "is_used"),
    [
        ({}, None, True),
        ({}, 2, True),
        ({}, 3, False),
        ({"step": 99}, None, False),
        ({"settings": {"pool": "train"}}, None, False),
        ({"per_peer": "damaged"}, None, False),
    ],
)
def test_saved_scores_are_used_only_where_they_fit(folder, change, repeats, is_used):
    file = folder / "evaluation.json"
    write_json(online_test(voter(eval_repeats=2)), file)
    file.write_text(json.dumps(json.loads(file.read_text()) | {"notes": ["saved"]} | change))
    (run,) = load_runs([folder], repeats)
    assert ("saved" in run.scores.notes) == is_used
    assert run.scores.repeats == (repeats or 2)


@pytest.mark.parametrize(
    ("name", "flags", "log", "expected", "has_latents"),
    [
        ("Guess", {}, [], {"peers"}, False),
        ("Guess", {"algo": "dqn"}, LOG[:1], {"peers", "learning"}, False),
        ("Guess", {"joint_training": False}, [], {"peers"}, False),
        ("Guess", LATENT | {"latent_dim": 1}, [], {"peers"}, True),
        ("Guess", BLIND, [], {"peers"}, False),
        ("CartPole-v1", {}, LOG, {"learning"}, False),
    ],
)
def test_what_does_not_apply_is_left_out(name, flags, log, expected, has_latents, tmp_path):
    page = page_of(run_folder(untrained(name, **flags), tmp_path / "run", log))
    assert sections(page) == expected
    assert ("Latent space, run" in page) == has_latents
    assert "privileged history" not in page


def test_runs_share_axes_and_a_privileged_one_is_always_marked(folder, tmp_path):
    spy = untrained("Guess", **LATENT | {"self_action_mode": False, "history_size": 4})
    page = page_of(folder, run_folder(spy, tmp_path / "spy"))
    charts = re.findall(r'<div role="img" aria-label="([^"]*)">(.*?)</svg>', page, re.S)
    labels = {title: re.findall(r">((?:spy|voter)[^<]*)</text>", svg) for title, svg in charts}
    both = ["voter", "spy (privileged history)"]
    assert labels["Success rate by episode"] == labels["Return during training"] == both
    assert {label for found in labels.values() for label in found} == set(both)
    assert page.count('<span class="tag">privileged history</span>') == 1
    assert "self_action_mode" in page and "not like for like" not in page


def test_runs_under_other_conditions_get_their_own_references(folder, tmp_path):
    runs = load_runs([folder, run_folder(voter(history_size=2), tmp_path / "short")], 2)
    names = [[row.name for row in group.rows] for group in summarise(runs).groups]
    assert names == [[name, "history emptied", "random"] for name in ("voter", "short")]


def test_runs_of_one_name_are_told_apart(tmp_path):
    folders = [run_folder(voter(exp_name="same"), tmp_path / name) for name in "ab"]
    file = folders[0] / "checkpoints" / "latest.pt"
    assert [run.name for run in load_runs(folders, None)] == list(map(str, folders))
    assert [run.name for run in load_runs([file, folders[1]], None)] == ["same (latest)", "same"]


def test_an_unfinished_run_is_reported_as_such(tmp_path, capsys):
    folder = run_folder(untrained("CartPole-v1", num_env_steps=50), tmp_path / "run", [])
    assert main(["report", str(folder), "--repeats", "2", "--threads", "3"]) == 0
    assert torch.get_num_threads() == 3
    assert "unfinished. The agent has had 1 of 50" in capsys.readouterr().out
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert ">unfinished<" in page and "2 periods of 1 episode<" in page


def test_a_run_that_stopped_early_is_not_unfinished(tmp_path):
    trained = voter(num_env_steps=50, early_stop_patience=2)
    file = run_folder(trained, tmp_path) / "checkpoints" / "latest.pt"
    for misses in (1, 2):
        state = trained.state_dict() | {"leaderboard": {"misses": misses}}
        file.write_bytes(checkpoint.serialise(state))
        assert load_runs([tmp_path], None)[0].is_unfinished == (misses == 1)


@pytest.mark.parametrize(
    ("harm", "words", "cause"),
    [
        (None, "absent", "no run folder or checkpoint at absent"),
        (None, ".", "not a run folder"),
        (None, "voter voter/", "given twice"),
        (None, "voter --out page.txt", "must end in .html"),
        (None, "voter --out nowhere/a.html", "no folder nowhere"),
        (lambda: Path("a.htm").mkdir(), "voter --out a.htm", "it is a folder"),
        (None, "voter --repeats 0", "--repeats"),
        (lambda: run_folder(untrained("Ragged"), Path("b")), "voter b", "b plays Ragged"),
        (lambda: Path("config.yaml").touch(), ".", "no checkpoint yet"),
        (lambda: Path("voter/checkpoints/latest.pt").write_text("PK"), "voter", "cut short"),
        (lambda: Path("voter/metrics.jsonl").unlink(), "voter", "metrics.jsonl"),
    ],
)
def test_mistakes_are_named(folder, harm, words, cause, monkeypatch, capsys):
    monkeypatch.chdir(folder.parent)
    if harm:
        harm()
    assert main(["report", *words.split(), "--threads", "1"]) == 2
    assert cause in capsys.readouterr().err
    assert not list(folder.parent.rglob("*.html"))


def test_a_heat_map_of_a_long_period_shows_the_means_of_blocks():
    values = np.tile([[0, 1.0], [1, np.nan], [np.nan, np.nan]], 100)
    axes, scale = new_axes("", ""), Normalize(0, 1)
    draw_heat_map(axes, values, scale, is_share=True, first_column=1)
    drawn = {
        to_hex(cells.get_facecolor()): cells.get_path().get_extents().bounds
        for cells in axes.patches
    }
    half, full = (cell_colours(value, scale)[0] for value in (0.5, 1))
    assert drawn == {half: (0.5, -0.5, 200, 1), full: (0.5, 0.5, 200, 1)}
    assert "means of neighbouring cells" in axes.figure.axes[1].get_ylabel()
