"""Named parts that code outside the package can add to."""

from collections.abc import Callable, Iterator, Mapping
from typing import TypeVar

from environment.common.errors import UserError, did_you_mean

Part = TypeVar("Part")


class Registry(Mapping[str, Part]):
    """A mapping from names to parts of one kind, filled by `@registry.register("name")`.

    Registering a name again replaces its part, as running a notebook's cell again must, and keeps
    its place in the order.
    """

    def __init__(self, kind: str) -> None:
        self.kind = kind
        self._parts: dict[str, Part] = {}

    def register(self, name: str) -> Callable[[Part], Part]:
        def add(part: Part) -> Part:
            self._parts[name] = part
            return part

        return add

    def find(self, name: str) -> Part:
        """The part of that name; an unknown name is the user's mistake."""
        if name not in self._parts:
            raise UserError(
                f"Unknown {self.kind} {name!r}.{did_you_mean(name, self._parts)} "
                f"Known: {', '.join(self._parts)}. One of your own needs --plugin."
            )
        return self._parts[name]

    def __getitem__(self, name: str) -> Part:
        return self._parts[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._parts)

    def __len__(self) -> int:
        return len(self._parts)
