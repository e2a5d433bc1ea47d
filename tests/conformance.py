"""The recorded episodes and pools that lie beside the checkout."""

import gzip
import json
from pathlib import Path

import pytest

FOLDER = Path(__file__).resolve().parents[2] / "shared" / "conformance"


def _path(name):
    if not (FOLDER / name).exists():
        pytest.skip(f"the recordings are not at {FOLDER}")
    return FOLDER / name


def recorded_episodes(game):
    with gzip.open(_path(f"{game}.jsonl.gz")) as file:
        return [json.loads(line) for line in file]


def recorded_pools(game):
    return json.loads(_path("pools.json").read_text())[game]
