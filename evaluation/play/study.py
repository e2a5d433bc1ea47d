"""A study with people: what its file may say, and the folder that keeps its results."""

import dataclasses
import json
import random
import secrets
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, Self

import pydantic
from pydantic import Field

from environment import Settings, UserError
from environment.common.errors import cannot
from environment.common.paths import shipped_agent, user_path
from environment.common.settings import Count
from environment.common.yaml_files import read_yaml
from evaluation.export import write_table
from evaluation.play.match import Episode, Match, Partner, now
from learning.checkpoints.trained import Trained
from learning.files.checkpoint import write_atomically

LONGEST_ANSWER, MOST_QUESTIONS = 1000, 30
Speed = Annotated[float, Field(ge=0, le=60)]
Answer = int | str
_COLUMNS = (
    *("participant", "name", "consented", "round", "agent", "game", "attempts", "finished"),
    *("file", "score", "agent_score", "successes"),
)


class Question(Settings):
    name: str = Field(pattern=r"^[A-Za-z]\w*$")
    """Its column in the CSV."""
    text: str = Field(min_length=1)
    scale: int | None = Field(None, ge=2, le=11)
    """The answer is a number from 1 to this."""
    low: str = ""
    high: str = ""
    """What the ends of the scale mean."""
    choices: tuple[str, ...] = ()
    """The answer is one of these. With neither these nor a scale it is text, and may be empty."""

    @pydantic.field_validator("low", "high", "choices", mode="before")
    @classmethod
    def _explain_none(cls, value: Any) -> Any:
        if None in (value if isinstance(value, list) else [value]):
            raise ValueError('None means "unset" here. For the word, put it in quotes.')
        return value

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        if self.scale and self.choices:
            raise ValueError("give either scale or choices.")
        if len(self.choices) == 1 or len(set(self.choices)) < len(self.choices):
            raise ValueError("choices needs two or more different ones, in brackets: [yes, no].")
        if (self.low or self.high) and not self.scale:
            raise ValueError("low and high need a scale.")
        if self.name in _COLUMNS or self.name.startswith("score_"):
            raise ValueError(f"the CSV has a column {self.name} of its own.")
        return self

    @property
    def options(self) -> Sequence[Answer]:
        return list(range(1, self.scale + 1)) if self.scale else self.choices

    def accepts(self, answer: Answer) -> bool:
        if self.options:
            return answer in self.options
        return isinstance(answer, str) and len(answer) <= LONGEST_ANSWER


class StudyFile(Settings):
    title: str = "A study of play"
    consent: str = Field(min_length=1)
    agents: dict[str, str] = Field(min_length=1, max_length=50)
    """For each name in the CSV, a run folder, a checkpoint or a shipped agent."""
    episodes: Count | None = Field(None, le=1000)
    speed: Speed | None = None
    show_belief: bool = False
    questions: tuple[Question, ...] = Field((), max_length=MOST_QUESTIONS)
    thanks: str = "Thank you for taking part."
    participants: Count = 1000

    @pydantic.field_validator("agents", mode="before")
    @classmethod
    def _name_agents(cls, value: Any) -> Any:
        """In a list, each is called as it is written."""
        if not isinstance(value, list):
            return value
        if len(named := {str(agent): agent for agent in value}) < len(value):
            raise ValueError("to play an agent twice, give it two names: `first: AGENT`.")
        return named

    @pydantic.model_validator(mode="after")
    def _check(self) -> Self:
        names = [question.name for question in self.questions]
        if len(set(names)) < len(names):
            raise ValueError(f"two questions are named {max(names, key=names.count)}.")
        return self


def load_study(path: Path) -> tuple[StudyFile, dict[str, Partner]]:
    """Its agents' paths are relative to the file."""
    file = StudyFile.read(read_yaml(path), source=str(path))
    return file, {
        name: Partner(
            name, Trained.load(shipped_agent(agent, path.parent) or path.parent / user_path(agent))
        )
        for name, agent in file.agents.items()
    }


class Round(pydantic.BaseModel):
    agent: str
    attempts: int = 0
    """A round that is left before its end starts again."""
    finished: str | None = None
    file: str = ""
    episodes: list[Episode] = []
    answers: dict[str, Answer] | None = None


class Participant(pydantic.BaseModel):
    number: int
    key: str
    """Their browser keeps it, to come back with."""
    name: str
    consented: str
    rounds: list[Round]

    def open_round(self) -> tuple[int, Round] | None:
        """The first that is still to be played or asked about, with its number from 1."""
        rounds = enumerate(self.rounds, 1)
        return next(((number, each) for number, each in rounds if each.answers is None), None)


class Study:
    """Each change is on disk before the participant hears of it. `results.csv` is written from
    the participants' files, at every change and at every start."""

    def __init__(self, file: StudyFile, partners: Mapping[str, Partner], folder: Path) -> None:
        self.file, self.partners, self.folder = file, partners, folder
        self._require_same_design()
        with cannot("write to", folder):
            (folder / "participants").mkdir(exist_ok=True)
        found = map(_read_participant, (folder / "participants").glob("*.json"))
        self._by_key = {each.key: each for each in sorted(found, key=lambda each: each.number)}
        self._write_results()

    @property
    def is_full(self) -> bool:
        return len(self._by_key) >= self.file.participants

    def find(self, key: str) -> Participant | None:
        return self._by_key.get(key)

    def enrol(self, name: str) -> Participant:
        order = random.SystemRandom().sample(list(self.partners), len(self.partners))
        participant = Participant(
            number=max((each.number for each in self._by_key.values()), default=0) + 1,
            key=secrets.token_urlsafe(16),
            name=name,
            consented=now(),
            rounds=[Round(agent=agent) for agent in order],
        )
        self._by_key[participant.key] = participant
        self._save(participant)
        return participant

    def episodes_with(self, partner: Partner) -> int:
        return self.file.episodes or partner.period

    def begin(self, participant: Participant, number: int) -> Match:
        current = participant.rounds[number - 1]
        current.attempts += 1
        stem = f"participant{participant.number}-round{number}-attempt{current.attempts}"
        # A participant who was taken out of the folder may have left games under this number.
        current.file = f"games/{stem}-{secrets.token_hex(3)}.jsonl"
        self._save(participant)
        return Match(self.partners[current.agent], self.folder / current.file)

    def finish(self, participant: Participant, number: int, match: Match) -> None:
        current = participant.rounds[number - 1]
        current.finished = now()
        current.episodes = [dataclasses.replace(each) for each in match.episodes]
        current.answers = None if self.file.questions else {}
        self._save(participant)
        self._write_results()

    def accepts(self, answers: Sequence[Answer]) -> bool:
        questions = self.file.questions
        return len(answers) == len(questions) and all(map(Question.accepts, questions, answers))

    def answer(self, participant: Participant, number: int, answers: Sequence[Answer]) -> None:
        names = (question.name for question in self.file.questions)
        participant.rounds[number - 1].answers = dict(zip(names, answers, strict=True))
        self._save(participant)
        self._write_results()

    def _require_same_design(self) -> None:
        path, design = self.folder / "study.json", self.file.model_dump(mode="json")
        del design["participants"]
        design["training_steps"] = {name: each.trained.step for name, each in self.partners.items()}
        if any(self.folder.glob("participants/*.json")):
            try:
                with cannot("read", path):
                    stored = dict(json.loads(path.read_bytes()))
            except (json.JSONDecodeError, UnicodeDecodeError, TypeError):
                raise UserError(f"{path} is damaged.") from None
            if changed := [key for key, value in design.items() if stored.get(key) != value]:
                raise UserError(
                    f"{self.folder} has participants of a study with other {', '.join(changed)}. "
                    "Change that back, or give another --out."
                )
        write_atomically(path, json.dumps(design, indent=1).encode())

    def _save(self, participant: Participant) -> None:
        path = self.folder / "participants" / f"{participant.number}.json"
        write_atomically(path, participant.model_dump_json(indent=1).encode())

    def _write_results(self) -> None:
        write_table(self._lines(), self.folder / "results.csv")

    def _lines(self) -> Iterator[list[Any]]:
        most = max(map(self.episodes_with, self.partners.values()))
        asked = [question.name for question in self.file.questions]
        yield [*_COLUMNS, *asked, *(f"score_{number + 1}" for number in range(most))]
        for person in self._by_key.values():
            for number, each in enumerate(person.rounds, 1):
                if not each.finished:
                    continue
                scores = [round(episode.score, 6) for episode in each.episodes]
                won = [episode.success for episode in each.episodes]
                yield [
                    *(person.number, person.name, person.consented, number, each.agent),
                    *(self.partners[each.agent].task.name, each.attempts, each.finished, each.file),
                    round(sum(episode.score for episode in each.episodes), 6),
                    round(sum(episode.agent_score for episode in each.episodes), 6),
                    None if None in won else won.count(True),
                    *map((each.answers or {}).get, asked),
                    *scores,
                    *[None] * (most - len(scores)),
                ]


def _read_participant(path: Path) -> Participant:
    try:
        with cannot("read", path):
            return Participant.model_validate_json(path.read_bytes())
    except pydantic.ValidationError:
        raise UserError(f"{path} is damaged.") from None
