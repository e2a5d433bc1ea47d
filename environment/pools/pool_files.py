"""What a pool file may say. Reading one imports nothing."""

import math
import re
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic

from environment.common.errors import did_you_mean
from environment.common.paths import shipped_agent, shipped_agents, user_path
from environment.common.settings import Settings
from environment.common.yaml_files import read_yaml

__all__ = ["ListedPeer", "PoolFile"]

_FORMS = (
    "`random`, a shipped agent, `module:callable` (no space after that colon) or `checkpoint: PATH`"
)


def is_clone_file(clone: object) -> bool:
    """Whether a pool file's `clone` is a path, and not the name of a shipped one."""
    return str(clone).lower().endswith(".npz")


class ListedPeer(Settings):
    random: bool = False
    scripted: str | None = None
    checkpoint: str | None = None
    built_in: str | None = None
    clone: str | None = None
    kwargs: dict[str, pydantic.JsonValue] = pydantic.Field(default_factory=dict)
    name: str | None = None
    kind: str | None = None
    weight: Annotated[float, pydantic.Field(ge=1e-6, le=1e6)] = 1.0

    @property
    def identity(self) -> str:
        if self.name or not self.scripted:
            return self.name or self.checkpoint or self.built_in or self.clone or "random"
        options = ", ".join(f"{key}={value}" for key, value in sorted(self.kwargs.items()))
        return self.scripted.partition(":")[2] + (f"({options})" if options else "")

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        players = (self.random, self.scripted, self.checkpoint, self.built_in, self.clone)
        if sum(map(bool, players)) != 1:
            raise ValueError(
                "a peer needs exactly one of random: true, scripted, checkpoint, clone and "
                "built_in."
            )
        if self.clone and not (self.clone in ("bc", "proxy") or is_clone_file(self.clone)):
            raise ValueError(f"clone takes bc, proxy or an .npz file, not {self.clone!r}.")
        if self.built_in and not re.fullmatch(r"(train|validation|eval) +\d{1,6}", self.built_in):
            raise ValueError(
                f"built_in takes a pool and a number, such as `train 3`, not {self.built_in!r}."
            )
        if self.scripted and not re.fullmatch(r"\w+(\.\w+)*:\w+", self.scripted):
            hint = did_you_mean(self.scripted, ["random", *shipped_agents()])
            raise ValueError(f"{self.scripted!r} is not {_FORMS}.{hint}")
        if self.kwargs and not self.scripted:
            raise ValueError("only a scripted peer takes kwargs.")
        return self


def _read_peer(value: Any) -> Any:
    if isinstance(value, str):
        if ":" not in value and value in shipped_agents():
            return {"checkpoint": value}
        return {"random": True} if value.lower() == "random" else {"scripted": value}
    if not isinstance(value, dict | ListedPeer):
        raise ValueError(f"a peer is {_FORMS}, not {value!r}.")
    return value


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


ListedSet = Annotated[
    tuple[Annotated[ListedPeer, pydantic.BeforeValidator(_read_peer)], ...],
    pydantic.Field(min_length=1),
    pydantic.BeforeValidator(_as_list),
]
ListedPool = Annotated[tuple[ListedSet, ...], pydantic.Field(min_length=1, max_length=10_000)]


def set_weight(peers: Iterable[ListedPeer]) -> float:
    return math.prod(peer.weight for peer in peers)


class PoolFile(Settings):
    train: ListedPool
    validation: ListedPool | None = None
    eval: ListedPool

    @classmethod
    def load(cls, name: str | Path) -> "PoolFile":
        """The file's content, with its peers' paths made absolute."""
        path = user_path(name)

        def find(written: str) -> Path:
            own = user_path(written.replace("\\", "/"))
            return shipped_agent(own, path.parent) or path.parent / own

        return cls.read(read_yaml(path), source=str(path))._with_paths(find, str(path))

    @classmethod
    def from_setting(cls, value: Any) -> Any:
        """A run keeps the content, not the path, so that it does not depend on the file."""
        return cls.load(value) if isinstance(value, str | Path) else value

    def with_shipped_agents(self) -> Self:
        """With the files of those that it names. `load` has put them in already."""
        named = {peer.checkpoint for peer in self.peers}
        files = {name: shipped_agent(name) for name in shipped_agents() if name in named}
        return self._with_paths(files.get, "pool_file") if files else self

    def _with_paths(self, find: Callable[[str], Path | None], source: str) -> Self:
        """A file that is found gets its whole path, and is still called as it was written."""
        content = self.model_dump()
        for peer in (peer for pool in content.values() for peers in pool or () for peer in peers):
            key = "clone" if is_clone_file(peer["clone"]) else "checkpoint"
            if (written := peer[key]) and (found := find(written)):
                peer.update({key: str(found.resolve()), "name": peer["name"] or written})
        return self.read(content, source=source)

    @property
    def peers(self) -> list[ListedPeer]:
        sets = (*self.train, *(self.validation or ()), *self.eval)
        return [peer for peers in sets for peer in peers]

    @property
    def weights(self) -> list[float]:
        return [set_weight(peers) for peers in self.train]

    def check_scripted_count(self, claimed: int | None) -> None:
        count = sum(all(peer.scripted or peer.built_in for peer in peers) for peers in self.train)
        if claimed not in (None, count):
            raise ValueError(
                f"--rule-based-opponents must be {count}, the number of the pool file's "
                "training sets whose peers are all scripted."
            )

    @pydantic.model_validator(mode="after")
    def _check_names(self) -> Self:
        players: dict[str, Any] = {}
        for peer in self.peers:
            player = (peer.scripted, peer.checkpoint, peer.built_in, peer.clone, peer.kwargs)
            if players.setdefault(peer.identity, player) != player:
                raise ValueError(f"two different peers are called {peer.identity!r}: set `name`.")
        if any(set_weight(peers) != 1 for peers in (*(self.validation or ()), *self.eval)):
            raise ValueError("only training peers take a weight: scores count every peer alike.")
        return self


PoolFileSetting = Annotated[
    PoolFile | None,
    pydantic.BeforeValidator(PoolFile.from_setting),
    pydantic.AfterValidator(lambda listed: listed and listed.with_shipped_agents()),
]
