"""A study's figures and tables as files for a paper."""

from pathlib import Path

from environment import UserError
from environment.common.errors import cannot
from environment.common.output import warn
from evaluation.report.plotting import chart_style
from experiments.comparison import figures
from experiments.comparison.markup import to_latex, to_markdown
from experiments.comparison.tables import aggregate_tables, peer_table, score_table
from experiments.study.choices import choice_tables
from experiments.study.folder import read_findings
from learning.files.checkpoint import write_atomically


def write_paper_files(folder: Path, out: Path, every_point: bool = False) -> list[str]:
    """From the study in `folder`: figures as PDF and SVG, and tables as LaTeX and Markdown, in
    `out`. Gives the files' names."""
    findings = read_findings(folder, every_point)
    if not findings.runs:
        raise UserError(
            f"No run of the study in {folder} has finished, so there is nothing to draw."
        )
    tables = [*aggregate_tables(findings), *choice_tables(folder)]
    tables += [score_table(findings, game) for game in findings.games]
    tables += [peer_table(findings, game) for game in findings.normalised]
    files = {}
    for table in tables:
        files[f"{table.name}.tex"] = to_latex(table).encode(errors="replace")
        files[f"{table.name}.md"] = to_markdown(table).encode(errors="replace")
    colours, missing = figures.colours_of(findings), set()
    with chart_style():
        for draw in (
            figures.aggregate_figures,
            figures.adaptation_figures,
            figures.learning_figures,
        ):
            for drawing in draw(findings, colours):
                files |= {f"{drawing.name}.{form}": drawing.render(form) for form in ("pdf", "svg")}
                missing |= drawing.missing_glyphs()
    if missing:
        warn(f"the PDFs' font lacks {' '.join(sorted(missing))}. The SVG files show them.")
    with cannot("write to", out):
        out.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        write_atomically(out / name, content)
    return sorted(files)
