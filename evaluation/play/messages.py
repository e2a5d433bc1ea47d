"""All that a browser may say. Anything else ends its connection."""

from typing import Annotated, Literal

import pydantic
from pydantic import Field


class Refused(Exception):
    """Its argument is the reason, which the page shows."""


class _Message(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(strict=True, extra="forbid")


class Hello(_Message):
    type: Literal["hello"]
    key: str = Field("", max_length=64)
    """Of a participant who comes back."""


class Start(_Message):
    """Meet an agent, which knows nothing of the person."""

    type: Literal["start"]
    agent: int = Field(ge=0)
    waits: bool = False
    """A step is taken for each key, and not by the clock."""


class Act(_Message):
    type: Literal["act"]
    action: int = Field(ge=0)
    frame: int = 0
    """The frame that it answers, so that a double click does not play two turns."""


class Next(_Message):
    type: Literal["next"]


class ShowBelief(_Message):
    type: Literal["belief"]
    on: bool


class Consent(_Message):
    type: Literal["consent"]
    name: str = Field(max_length=100)


class Answers(_Message):
    type: Literal["answers"]
    answers: list[int | str]


Message = Hello | Start | Act | Next | ShowBelief | Consent | Answers
_MESSAGE: pydantic.TypeAdapter[Message] = pydantic.TypeAdapter(
    Annotated[Message, Field(discriminator="type")]
)


def read_message(text: str) -> Message:
    try:
        return _MESSAGE.validate_json(text)
    except pydantic.ValidationError:
        raise Refused("The message is malformed.") from None
