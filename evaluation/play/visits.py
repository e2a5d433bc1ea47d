"""What one connection leads to: free play with any agent on offer, or the rounds of a study."""

import asyncio
import secrets
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any

from evaluation.play import messages
from evaluation.play.match import Match, Partner, now
from evaluation.play.messages import Message, Refused
from evaluation.play.study import LONGEST_ANSWER, Participant, Study
from evaluation.play.table import Send, Table


class Visit(ABC):
    """Its games run in `tasks`, so an error in one ends this connection and no other."""

    may_show_belief = True

    def __init__(self, send: Send, tasks: asyncio.TaskGroup) -> None:
        self._send, self._tasks = send, tasks
        self._task: asyncio.Task[None] | None = None
        self._wants_belief = False
        self.table: Table | None = None

    async def receive(self, message: Message) -> None:
        if isinstance(message, messages.Act):
            if self.table:
                self.table.act(message)
        elif isinstance(message, messages.Next):
            if self.table:
                self.table.go_on()
        elif isinstance(message, messages.ShowBelief):
            self._wants_belief = message.on and self.may_show_belief
            if self.table:
                self.table.shows_belief = self._wants_belief
                await self._send(self.table.frame())
        else:
            await self._navigate(message)

    def leave(self) -> None:
        """Stop any game."""
        if self._task:
            self._task.cancel()
        self.table = self._task = None

    @abstractmethod
    async def _navigate(self, message: Message) -> None: ...

    def _run(self, work: Coroutine[Any, Any, None]) -> None:
        self.leave()
        self._task = self._tasks.create_task(work)

    async def _play(
        self, table: Table, title: str, on_finish: Callable[[], None], **more: Any
    ) -> None:
        has_belief = self.may_show_belief and table.match.partner.trained.classifier is not None
        await self._send(table.introduction() | {"title": title, "hasBelief": has_belief} | more)
        self.table, table.shows_belief = table, self._wants_belief
        await table.play(on_finish)
        self.table = None


class FreePlay(Visit):
    def __init__(
        self,
        partners: Sequence[Partner],
        folder: Path,
        speed: float | None,
        send: Send,
        tasks: asyncio.TaskGroup,
    ) -> None:
        super().__init__(send, tasks)
        self._partners, self._folder, self._speed = partners, folder, speed

    async def _navigate(self, message: Message) -> None:
        if isinstance(message, messages.Hello):
            self.leave()
            agents = [(partner.name, partner.task.name) for partner in self._partners]
            await self._send({"view": "menu", "agents": agents})
        elif isinstance(message, messages.Start) and message.agent < len(self._partners):
            self._run(self._meet(self._partners[message.agent], message.waits))
        else:
            raise Refused("The message makes no sense here.")

    async def _meet(self, partner: Partner, waits: bool) -> None:
        stem = f"{now()[:19].replace(':', '')}-{partner.task.name}-{secrets.token_hex(3)}"
        match = Match(partner, self._folder / "games" / f"{stem}.jsonl")
        table = Table(match, self._send, 0 if waits else self._speed, None)
        has_clock = partner.controls.idle is not None and self._speed != 0
        await self._play(table, partner.name, lambda: None, free=True, hasClock=has_clock)


class StudyVisit(Visit):
    """The browser is never told an agent's name, only the round's number."""

    def __init__(
        self, study: Study, present: dict[str, "StudyVisit"], send: Send, tasks: asyncio.TaskGroup
    ) -> None:
        """`present` is shared by all visits: for a participant's key, the one that has them."""
        super().__init__(send, tasks)
        self._study, self._present = study, present
        self._participant: Participant | None = None
        self._answers: asyncio.Future[Sequence[int | str]] | None = None
        self.may_show_belief = study.file.show_belief

    def leave(self) -> None:
        super().leave()
        if self._participant and self._present.get(self._participant.key) is self:
            del self._present[self._participant.key]

    async def _navigate(self, message: Message) -> None:
        study, is_new = self._study, self._participant is None
        if isinstance(message, messages.Answers):
            if not study.accepts(message.answers):
                raise Refused("The answers do not fit the questions.")
            if self._answers and not self._answers.done():
                self._answers.set_result(message.answers)
        elif not (is_new and isinstance(message, messages.Hello | messages.Consent)):
            raise Refused("The message makes no sense here.")
        elif isinstance(message, messages.Hello) and (known := study.find(message.key)):
            self._admit(known)
        elif study.is_full:
            raise Refused("This study has all the participants that it needs.")
        elif isinstance(message, messages.Consent):
            self._admit(study.enrol(message.name.strip()))
        else:
            await self._send(
                {"view": "consent", "title": study.file.title, "text": study.file.consent}
            )

    def _admit(self, participant: Participant) -> None:
        if earlier := self._present.get(participant.key):
            earlier._run(_refuse("The study goes on in another tab."))
        self._run(self._take_part(participant))
        self._participant, self._present[participant.key] = participant, self

    async def _take_part(self, participant: Participant) -> None:
        study, file = self._study, self._study.file
        await self._send({"view": "enrolled", "key": participant.key, "name": participant.name})
        while found := participant.open_round():
            number, current = found
            title = f"Round {number} of {len(participant.rounds)}"
            if not current.finished:
                await self._play_round(participant, number, title)
                continue
            asked = [(each.text, each.options, each.low, each.high) for each in file.questions]
            self._answers = asyncio.get_running_loop().create_future()
            await self._send(
                {"view": "questions", "title": title, "questions": asked, "longest": LONGEST_ANSWER}
            )
            study.answer(participant, number, await self._answers)
        await self._send({"view": "thanks", "title": file.title, "text": file.thanks})

    async def _play_round(self, participant: Participant, number: int, title: str) -> None:
        study, match = self._study, self._study.begin(participant, number)
        table = Table(match, self._send, study.file.speed, study.episodes_with(match.partner))
        await self._play(table, title, lambda: study.finish(participant, number, match))


async def _refuse(reason: str) -> None:
    raise Refused(reason)
