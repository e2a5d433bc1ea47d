"""Putting the report together."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import jinja2

from environment import UserError
from environment.common.paths import user_path
from evaluation.export import destination
from evaluation.report.curves import adaptation_curves, learning_curves
from evaluation.report.peers import peer_charts
from evaluation.report.plotting import chart_style
from evaluation.report.replays import record_replays
from evaluation.report.runs import ReportedRun, load_runs
from evaluation.report.scores import MEASURES
from evaluation.report.summary import summarise
from evaluation.report.terms import define
from evaluation.results import PRIVILEGED
from learning.files.checkpoint import write_atomically

_ASSETS = Path(__file__).parent / "assets"


def write_report(
    sources: Sequence[str | Path],
    out: str | Path,
    repeats: int | None = None,
    names: Sequence[str] = (),
) -> list[str]:
    """Write the page for these run folders or checkpoints, and return its notes to the reader.

    `repeats` is the number of periods against each peer set; by default a run's own.
    """
    out = destination("--out", user_path(out), ".html", ".htm")
    if names and not len(sources) == len(names) == len(set(names)):
        raise UserError(f"--names takes a different name for each of the {len(sources)} runs.")
    runs = load_runs(sources, repeats)
    for run, name in zip(runs, names, strict=False):
        run.name = name
    with chart_style():
        adaptation, learning = adaptation_curves(runs), learning_curves(runs)
        heat_maps, latent_maps = peer_charts(runs)
    notes = [*_notes(runs), *dict.fromkeys(note for run in runs for note in run.input_notes)]
    write_page(
        _ASSETS / "page.html",
        out,
        game=runs[0].task.name,
        runs=runs,
        summary=summarise(runs),
        notes=notes,
        adaptation=adaptation,
        replays=record_replays(runs),
        heat_maps=heat_maps,
        latent_maps=latent_maps,
        learning=learning,
        settings=_different_settings(runs),
        privileged=PRIVILEGED,
        terms=_terms(runs),
    )
    return notes


def write_page(template: Path, out: Path, **content: Any) -> None:
    """Fill in a template, which can extend layout.html."""
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader([template.parent, _ASSETS]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = templates.get_template(template.name).render(content)
    write_atomically(out, page.encode(errors="replace"))


def _notes(runs: Sequence[ReportedRun]) -> list[str]:
    notes = []
    for run in runs:
        own = list(run.scores.notes)
        if run.is_unfinished:
            own.insert(0, "The run is unfinished.")
        elif run.stopped_early:
            own.insert(0, "The run stopped early, as its validation had ceased to improve.")
        if own:
            notes.append(" ".join([f"{run.name}:", *own]))
    if len({run.conditions for run in runs}) > 1:
        notes.append(
            "These runs differ in their rules, peers or periods, so their scores are not like for "
            f"like. The charts show the reference players of {runs[0].name}."
        )
    return notes


def _terms(runs: Sequence[ReportedRun]) -> dict[str, str]:
    measures = [name for name in MEASURES if any(name in run.scores.estimates for run in runs)]
    return define(measures, [name for run in runs for name in run.scores.references])


def _different_settings(runs: Sequence[ReportedRun]) -> dict[str, list[Any]]:
    configs = [run.trained.config.to_dict() for run in runs]
    names = dict.fromkeys(name for config in configs for name in config)
    values = {name: [config.get(name) for config in configs] for name in names}
    return {name: row for name, row in values.items() if row.count(row[0]) < len(row)}
