"""A match as one browser sees it: its clock, its keys, and the frames that are sent."""

import asyncio
import re
from collections.abc import Awaitable, Callable
from typing import Any

from evaluation.play.match import Match
from evaluation.play.messages import Act, Refused
from evaluation.render.vector import SpriteSheet

Send = Callable[[dict[str, Any]], Awaitable[None]]
Bar = tuple[str, int | None, float]
"""A name, its icon's sprite and its probability."""
_KEYS_AHEAD, _MOST_BARS, _MOST_SCORES, _STEPS_PER_BELIEF = 2, 9, 100, 3
_POOL_TAG = re.compile(r" \(train \d+\)$")


class Table:
    """Everything that a browser learns of a game passes through `frame`."""

    def __init__(self, match: Match, send: Send, speed: float | None, episodes: int | None) -> None:
        """A `speed` of 0 waits for each key. Without a number of `episodes` there is no end."""
        self.match, self._send, self._episodes = match, send, episodes
        self._controls = match.partner.controls
        speed = self._controls.speed if speed is None else speed
        self._interval = 1 / speed if speed else 0
        self._is_real_time = bool(speed) and self._controls.idle is not None
        self._actions: asyncio.Queue[int] = asyncio.Queue(_KEYS_AHEAD)
        self._wants_next = asyncio.Event()
        self._sheet, self._frames = SpriteSheet(), 0
        self._labels: dict[str, tuple[str, int | None]] = {}
        self._bars: list[Bar] | None = None
        self.shows_belief = False
        match.start_episode()
        self._board = match.board()

    def introduction(self) -> dict[str, Any]:
        match = self.match
        return {
            "view": "game",
            "game": match.partner.task.name,
            "goal": self._controls.goal(match.game),
            "size": [self._board.width, self._board.height],
            "word": match.painter.episode_word,
            "episodes": self._episodes,
            "horizon": None if match.game.takes_turns else match.game.horizon,
            "realTime": self._is_real_time,
            "holdSeconds": self._controls.hold_seconds,
            "useRepeats": self._controls.use_repeats,
        }

    def act(self, message: Act) -> None:
        """A key that comes too early or too late is dropped."""
        legal = self.match.legal()
        if message.action >= len(legal):
            raise Refused("This game has no such action.")
        is_stale = message.frame != self._frames or not self._actions.empty()
        if self._actions.full() or (self.match.game.takes_turns and is_stale):
            return
        if legal[message.action]:
            self._actions.put_nowait(message.action)

    def go_on(self) -> None:
        if self.match.is_over:
            self._wants_next.set()

    async def play(self, on_finish: Callable[[], None] = lambda: None) -> None:
        """Until the person leaves the last episode. `on_finish` comes before they see its end."""
        match = self.match
        while True:
            await self._play_episode()
            if is_last := len(match.episodes) == self._episodes:
                on_finish()
            self._wants_next.clear()
            await self._send(self.frame())
            await self._wants_next.wait()
            if is_last:
                return
            self._actions = asyncio.Queue(_KEYS_AHEAD)
            match.start_episode()
            self._show_move()

    def frame(self) -> dict[str, Any]:
        match, sheet = self.match, self._sheet
        legal, episode = match.legal().tolist(), match.episodes[-1]
        finished = match.episodes[: len(match.episodes) - (not match.is_over)]
        # Nobody reads bars faster, and they cost a fifth of a step.
        is_due = match.is_over or not (self._is_real_time and episode.steps % _STEPS_PER_BELIEF)
        if not self.shows_belief or is_due or not self._bars:
            self._bars = self._belief() if self.shows_belief else None
        frame = {
            "view": "frame",
            "frame": self._frames,
            "stamps": [sheet.place(stamp) for stamp in self._board.stamps],
            "buttons": [(*each, legal[each.action]) for each in self._controls.buttons(match.game)],
            "episode": len(match.episodes),
            "step": episode.steps,
            "score": episode.score,
            "over": match.is_over,
            "belief": self._bars,
        }
        if match.is_over:
            frame["scores"] = [(each.score, each.success) for each in finished[-_MOST_SCORES:]]
            frame["total"] = sum(each.score for each in finished)
        return frame | {"sprites": sheet.new_definitions()}

    async def _play_episode(self) -> None:
        match, clock = self.match, asyncio.get_running_loop().time
        due = clock()
        while not match.is_over:
            await self._send(self.frame())
            is_running = self._is_real_time and match.episodes[-1].steps > 0
            if match.legal().any() and not is_running:
                action: int | None = await self._actions.get()
                due = clock()
            else:
                # After a stall the game goes on at its pace, and does not race to catch up.
                due = max(due + self._interval, clock())
                await asyncio.sleep(due - clock())
                has_key = is_running and not self._actions.empty()
                action = self._actions.get_nowait() if has_key else self._controls.idle
            match.move(action)
            self._show_move()

    def _show_move(self) -> None:
        self._frames, self._board = self._frames + 1, self.match.board()

    def _belief(self) -> list[Bar] | None:
        """A few bars keep their places. Of many, it gives the likeliest."""
        if not (belief := self.match.belief()):
            return None
        bars = list(zip(belief.names, belief.chances.tolist(), strict=True))
        if len(bars) > _MOST_BARS:
            bars = sorted(bars, key=lambda bar: -bar[1])[:_MOST_BARS]
        return [(*self._label(name), round(chance, 3)) for name, chance in bars]

    def _label(self, name: str) -> tuple[str, int | None]:
        if name not in self._labels:
            icon = self.match.painter.icon(name)
            self._labels[name] = _POOL_TAG.sub("", name), self._sheet.number(icon) if icon else None
        return self._labels[name]
