"""From the runs of several games to normalised returns, aggregates, figures and tables."""

import json
import re
import shutil
import subprocess
from dataclasses import astuple
from xml.etree import ElementTree

import numpy as np
import pytest

from evaluation.results import Estimate
from experiments.__main__ import main
from experiments.comparison.aggregates import aggregate, mean_curve, performance_profile
from experiments.comparison.markup import Number, Table, to_latex, to_markdown
from experiments.jobs import RunnerSettings
from experiments.study.folder import read_findings
from experiments.study.plan import plan_study
from experiments.study.results import conclude_study
from tests.commands.runs import ROOT
from tests.experiments import meeting  # noqa: F401 (registers the games)
from tests.experiments.commands import RECIPE, run, table

NAME, GAME = "a_b & $x$ | <b>", "=50% #1 {^~}"
SCORES = np.array([[0.1, 0.9, 0.4], [0.3, 1.4, 0.2], [-0.2, 0.7, 0.6], [0.5, 0.8, 1.1]])


def test_the_aggregates_by_hand():
    found = {name: each.mean for name, each in aggregate([SCORES[:, :2], SCORES[:, 2:]]).items()}
    expected = {"iqm": 3.3 / 6, "mean": 6.8 / 12, "median": 2.3 / 4, "optimality_gap": 5.7 / 12}
    assert found == pytest.approx(expected)
    shares = performance_profile([SCORES], np.array([-1, 0.5, 1]))[0]
    assert shares == pytest.approx([1, 6 / 12, 2 / 12])


def test_with_one_peer_in_each_game_the_intervals_are_rliables():
    """The expected values are those of rliable 1.2.0, from 2,000 resamples of this matrix."""
    scores = np.random.default_rng(0).normal(0.6, 0.4, (7, 9))
    found = np.array([astuple(each) for each in aggregate(np.hsplit(scores, 9)).values()]).T
    assert found[0] == pytest.approx([0.61694817, 0.63029132, 0.67155066, 0.4036172])
    assert found[1] == pytest.approx([0.5245, 0.5459, 0.5262, 0.3342], abs=0.01)
    assert found[2] == pytest.approx([0.7131, 0.7106, 0.7581, 0.4779], abs=0.01)


def test_whole_runs_are_resampled_within_each_game():
    one_lucky_run = np.repeat([[0.0], [1.0]], 50, 1)
    assert aggregate([one_lucky_run])["iqm"] == Estimate(0.5, 0, 1), "not 50 independent peers"
    assert aggregate([np.zeros((2, 1)), np.ones((2, 1))])["mean"] == Estimate(0.5, 0.5, 0.5)
    runs = np.random.default_rng(0).normal(0, [1, 3], (200, 2))
    _, low, high = mean_curve(runs)
    assert high - low == pytest.approx(2 * 1.96 * runs.std(0) / np.sqrt(200), rel=0.06)


def evaluation(returns, random, best=None, pool="eval"):
    """Of a run with these [peers, episodes] returns."""

    def player(means):
        peers = [
            {"peer": n, "name": f"{NAME} {n}", "return": {"mean": x}} for n, x in enumerate(means)
        ]
        return {"return": {"mean": np.mean(means)}, "per_peer": peers}

    returns = np.array(returns, float)
    scores = player(returns.mean(1)) | {"pool": pool, "notes": [], "privileged_history": False}
    for peer, row in zip(scores["per_peer"], returns):
        peer["by_episode"] = {"return": row.tolist()}
    scores["per_episode"] = [{"return": {"mean": each}} for each in returns.mean(0)]
    scores["references"] = {"random": player(random)} | ({"best": player(best)} if best else {})
    return scores | {"env_name": "Meet"}


def concluded(folder, scores_of, **keys):
    for name in (NAME, "plain", "extra"):
        (folder / f"{name}.yaml").write_text(RECIPE.read_text())
    study = {"env_name": "Meet", "recipes": ["plain.yaml", f"{NAME}.yaml"], "seeds": [1, 2]}
    (folder / "study.yaml").write_text(json.dumps(study | keys))
    runs = plan_study(folder / "study.yaml", folder, RunnerSettings(), (), {})
    for each in runs:
        each.job.prepare_folder()
        each.job.write("evaluation.json", scores_of(each))
        each.job.write("result.json", {"validation": {"return": -each.job.settings["lr"]}})
    return conclude_study(runs, {}, folder)


@pytest.fixture(scope="module")
def two_games(tmp_path_factory):
    """In the first game a reference player is the best, and in the second a run is. There, nobody
    beats random play with the second peer."""

    def scores_of(each):
        gain = each.job.settings["seed"] + 2 * (each.method.recipe == NAME)
        if each.method.game == GAME:
            return evaluation([[-10, -10 + 2 * gain], [0, 20 * gain]], [-10, 0], best=[0, 50])
        return evaluation([[1 + gain], [0]], [1, 0])

    games = {GAME: None, "other": {"player_id": 1, "recipes": ["plain.yaml", f"{NAME}.yaml"]}}
    games["other"]["recipes"].append("extra.yaml")
    folder = tmp_path_factory.mktemp("games")
    return folder, concluded(folder, scores_of, games=games)


def test_returns_are_normalised_for_each_peer_and_aggregated_over_games(two_games):
    folder, summary = two_games
    findings = read_findings(folder)
    assert findings.normalised[GAME]["plain"].tolist() == [[0.1, 0.2], [0.2, 0.4]]
    assert findings.normalised["other"][NAME].tolist() == [[0.75], [1]]
    rows = table(folder / "aggregates.csv")
    iqm = {(r["game"], r["method"]): float(r["value"]) for r in rows if r["statistic"] == "iqm"}
    assert iqm["", "plain"] == pytest.approx((0.2 + 0.2 + 0.25 + 0.4) / 4)
    assert iqm["other", "extra"] == 0.375 and ("", "extra") not in iqm
    assert "leave out 1 peer set of 2" in summary and "in some game: extra." in summary
    assert {row["scope"] for row in table(folder / "summary.csv")} == {f"'{GAME}", "other"}
    last = [list(row.values())[5:] for row in table(folder / "peers.csv")[-2:]]
    assert last == [["3.0", "1.0", "5.0", "0.5"], ["0.0", "", "", ""]]
    page = (folder / "report.html").read_text(encoding="utf-8")
    assert "<b>" not in page and "Performance profiles" in page and "return by episode" in page


def test_the_long_table_has_every_seed_peer_and_episode(two_games):
    rows = table(two_games[0] / "episodes.csv")
    found = {
        (r["game"], r["method"], r["seed"], r["peer"], r["episode"]): r["return"] for r in rows
    }
    assert len(found) == len(rows) == 2 * 2 * 2 * 2 + 3 * 2 * 2
    assert found[f"'{GAME}", NAME, "2", "1", "2"] == "80.0"


def test_one_command_writes_figures_and_tables_in_which_names_stay_text(two_games, tmp_path):
    out = tmp_path / "paper/figures"
    assert run_alone(two_games[0], out) == 0
    names = {re.sub(r"-.*\.", ".", file.name) for file in out.iterdir()}
    figures = {f"{a}.{b}" for a in ("aggregates", "profiles", "adaptation") for b in ("pdf", "svg")}
    tables = {f"{a}.{b}" for a in ("aggregates", "games", "scores", "peers") for b in ("tex", "md")}
    assert names == figures | tables
    for file in out.glob("*.svg"):
        texts = [each.text for each in ElementTree.parse(file).iterfind(".//{*}text")]
        assert NAME in texts and (GAME in texts) == file.name.startswith("adaptation")
        pdf = file.with_suffix(".pdf").read_bytes()
        assert pdf.startswith(b"%PDF") and b"Type3" not in pdf
    (scores,) = set(out.glob("scores-*.md")) - {out / "scores-other.md"}
    best = ["2", "14.2 [11.5, 17.0]", "−5.00 [−5.00, −5.00]", "33.5 [28.0, 39.0]"]
    assert markdown_cells(scores.read_text(encoding="utf-8"))[5:10] == [NAME, *best]
    assert r"a\_b \& \$x\$ \textbar{} \textless{}b\textgreater{} & $4$" in (
        out / "aggregates.tex"
    ).read_text(encoding="utf-8")


def run_alone(folder, out, *flags):
    return main(["study", "--run-dir", str(folder), "--figures", str(out), *flags])


def markdown_cells(text):
    """As a reader sees them. Any markup in a cell shows as its token's type."""
    reader = pytest.importorskip("markdown_it").MarkdownIt().enable(["table", "strikethrough"])
    cells = (token.children for token in reader.parse(text) if token.type == "inline")
    return ["".join(t.content if t.type == "text" else t.type for t in cell) for cell in cells]


ODD = [NAME, GAME, r"\input{x}\|", "[a](b) *c* `d` ~~e~~ &amp;", '*a--b "η" é', "two\nlines"]
ODD_TABLE = Table("t", "two\nlines", ["_a_", "n"], [[name, Number("-1")] for name in ODD])


def test_markdown_and_latex_give_no_meaning_to_a_name():
    assert markdown_cells(to_markdown(ODD_TABLE))[::2] == ["_a_", *ODD[:-1], "two lines"]
    lines = to_latex(ODD_TABLE).splitlines()
    assert lines[0] == "% two lines" and [line.split(" & ")[0] for line in lines[6:10]] == [
        r"=50\% \#1 \{{\textasciicircum}{\textasciitilde}\}",
        r"{\textbackslash}input\{x\}{\textbackslash}\textbar{}",
        r"{[}a](b) {*}c{*} \`{}d\`{} {\textasciitilde}{\textasciitilde}e"
        r"{\textasciitilde}{\textasciitilde} \&amp;",
        r"{*}a-{}-b \texttt{\char34}\ensuremath{\eta}\texttt{\char34} \'e",
    ]


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_the_latex_compiles(tmp_path):
    (tmp_path / "paper.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{to_latex(ODD_TABLE)}"
        r"\end{document}",
        encoding="utf-8",
    )
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


@pytest.mark.usefixtures("without_pages")
def test_a_grid_is_shown_at_the_points_that_validation_chose(tmp_path, monkeypatch):
    concluded(tmp_path, lambda r: evaluation([[r.job.settings["lr"]]], [0]), grid={"lr": [4, 1]})
    aggregates = read_findings(tmp_path).aggregates[""]
    assert {name: each["iqm"].mean for name, each in aggregates.items()} == {
        "plain lr=1.0": 0.25,
        f"{NAME} lr=1.0": 0.25,
    }
    first = table(tmp_path / "summary.csv")[0]
    assert (first["scope"], first["value"]) == (
        "each recipe at its best point on validation",
        "1.0",
    )
    monkeypatch.setattr("experiments.comparison.figures.aggregate_figures", lambda *_: [])
    for flags, count in (((), 2), (("--every-point",), 4)):
        assert run_alone(tmp_path, tmp_path / "out", *flags) == 0
        assert (tmp_path / "out/aggregates.md").read_text().count("lr=") == count
    assert (tmp_path / "out/tuning.md").read_text().count("lr=1.0") == 2


def test_a_folder_of_an_earlier_release_is_drawn_unless_its_scores_have_changed(tmp_path, capsys):
    stored = ROOT / "tests/fixtures/released/study"
    folder = shutil.copytree(stored / "out", tmp_path / "old")
    assert run_alone(folder, tmp_path / "out") == 2 and "no results.csv" in capsys.readouterr().err
    lines = (stored / "unbroken.csv").read_text().splitlines()
    (folder / "results.csv").write_text("\n".join(lines))
    assert run_alone(folder, tmp_path / "out") == 2 and "seed2" in capsys.readouterr().err
    (folder / "results.csv").write_text("\ufeff" + "\r\n".join(lines[:2]), encoding="utf-8")
    (normalised,) = read_findings(folder).normalised["KuhnPoker"]["tiny"]
    assert normalised[0] == pytest.approx((0.260888 - 0.256131) / (0.260888 + 0.127769), abs=1e-5)


@pytest.mark.parametrize(
    ("content", "flags", "cause"),
    [
        ("", "", "env_name is missing"),
        ("games: [Meet, Meet]", "", "lists Meet twice"),
        ("games: 3", "", "a list of names"),
        ("games: [Met]", "", "(game Met, recipe default)"),
        ("games: {Meet: {lrr: 1}}", "", "Did you mean lr?"),
        ("games: {Meet: {seeds: [1]}}", "", "Meet: seeds belongs at the top"),
        ("games: {Meet: {lr: 1}}\ngrid: {lr: [1]}", "", "both settings and grid"),
        ("env_name: Meet\ngames: {a: {lr: 1}, b: {lr: 2}}", "--lr 3", "a and b have the same"),
        ("env_name: Meet", "--every-point", "without --figures"),
        ("env_name: Meet", f"--figures {RECIPE}/x", "takes a folder"),
    ],
)
def test_a_mistake_is_found_before_any_run(content, flags, cause, tmp_path, refusal):
    (tmp_path / "study.yaml").write_text(f"recipes: [default]\nseeds: [1]\n{content}")
    assert cause in refusal("study", tmp_path / "study.yaml", flags)


def test_without_a_file_only_figures_can_be_asked_for(tmp_path, refusal):
    assert "Give a study FILE" in refusal("study")
    assert "--lr has no effect" in refusal("study --lr 1 --figures", tmp_path)


@pytest.mark.usefixtures("without_pages")
def test_a_study_trains_in_each_game_with_its_own_pool(tmp_path):
    (tmp_path / "pool.yaml").write_text("train: [random]\neval: [random]")
    (tmp_path / "study.yaml").write_text(
        f"games: {{Mislead: , mine: {{env_name: Meet, pool_file: pool.yaml, num_env_steps: 96}}}}\n"
        f"recipes: ['{RECIPE}']\nseeds: [1]\nsettings: {{num_env_steps: 192}}"
    )
    folder = tmp_path / "out"
    assert run("study", tmp_path / "study.yaml", "--run-dir", folder) == 0
    runs = [(row["game"], row["step"], row["run"]) for row in table(folder / "results.csv")]
    assert runs == [
        ("Mislead", "192", "runs/Mislead-quick-seed1"),
        ("mine", "96", "runs/mine-quick-seed1"),
    ]
    assert [row["peer_name"] for row in table(folder / "episodes.csv")] == ["eval", "random"]
