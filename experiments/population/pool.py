"""Writing learned peers as files, and the pool file that lists them."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from environment import UserError
from environment.common.yaml_files import to_yaml
from evaluation.text import aligned
from experiments.jobs.job import FREE_TO_CHANGE, folder_name
from learning import Trained
from learning.config.input_files import fingerprint, weights_digest
from learning.files import checkpoint


@dataclass(frozen=True)
class LearnedPeer:
    """An `agent` with all its seats, from the checkpoint `source`."""

    pool: str
    name: str
    kind: str
    agent: Trained
    source: Path


def write_peers(peers: Iterable[LearnedPeer], folder: Path) -> str:
    """Save the peers' weights in peers/, and list them. Gives a table for the terminal."""
    pools: dict[str, list[dict[str, str]]] = {}
    lines = [["pool", "peer", "step", "from"]]
    for peer in peers:
        path = f"peers/{folder_name(peer.name)}.pt"
        save_weights(peer.agent, folder / path)
        listed = {"checkpoint": path, "name": peer.name, "kind": peer.kind}
        pools.setdefault(peer.pool, []).append(listed)
        lines.append([peer.pool, peer.name, f"{peer.agent.step:,}", peer.source.name])
    if missing := [pool for pool in ("train", "eval") if pool not in pools]:
        raise UserError(f"The runs are too short to give the {missing[0]} pool's stages.")
    checkpoint.write_atomically(folder / "pool.yaml", to_yaml(pools).encode())
    return aligned(lines)


def save_weights(agent: Trained, file: Path) -> None:
    """Jobs know an input by its bytes, which must not follow what a rerun may change."""
    state = agent.state_dict()
    state["config"] = {k: v for k, v in state["config"].items() if k not in FREE_TO_CHANGE}
    if fingerprint(str(file)) != weights_digest(state):
        file.parent.mkdir(exist_ok=True)
        checkpoint.write_atomically(file, checkpoint.serialise(state))


def load_whole(file: Path) -> Trained:
    """With all its seats and members."""
    return Trained.from_state(checkpoint.read(file), file)
