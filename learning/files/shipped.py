"""The trained agents that come with Rapport."""

from pathlib import Path

from environment.adapters.importing import ROOT


def shipped_agents() -> dict[str, Path]:
    """Their checkpoints by name. In a checkout, rapport/agents is a link to examples/agents, which
    Git may not have made on Windows."""
    folder = ROOT / "rapport" / "agents"
    files = (folder if folder.is_dir() else ROOT / "examples" / "agents").glob("*.pt")
    return {file.stem: file for file in sorted(files)}
