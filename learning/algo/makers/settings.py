"""The makers' settings, and what each of them needs of a run."""

import math
import re

import pydantic

from environment import EnvSpec, GameSettings, UserError
from environment.common.settings import MAX_REAL, Weight
from learning.model.network import NetworkSettings
from learning.settings import CheckedSettings, Config, ModeSettings

_READERS = {
    "population_entropy_coef": ("mep",),
    "cross_play_weight": ("brdiv", "comedi"),
    "mixed_play_weight": ("comedi",),
    "events": ("hsp",),
    "game_reward_weights": ("hsp",),
}


class MakerSettings(CheckedSettings):
    """Makers of peers (--maker, or a population's --method)"""

    population_entropy_coef: Weight = 0.01
    """In `mep`, a step is paid this times −log of the members' mean probability of its action."""
    cross_play_weight: Weight = 1.0
    """In `brdiv` and `comedi`, how much the return with another member counts against a member."""
    mixed_play_weight: Weight = 0.5
    """In `comedi`, the weight of episodes that begin partly with another member."""
    events: tuple[str, ...] = ()
    """In `hsp`, the signals that peers like or dislike, each with the weights to draw from, as in
    `waiting:-0.1:0:0.1`. A name alone has −1, 0 and 1. By default the game's own."""
    game_reward_weights: tuple[float, ...] = pydantic.Field(default=(0.1, 1.0), min_length=1)
    """In `hsp`, the weights to draw from for the game's own reward."""

    def event_choices(self, config: Config) -> dict[str, tuple[float, ...]]:
        """The weights to draw from, by signal. Only `hsp` has any."""
        if config[ModeSettings].maker != "hsp":
            return {}
        choices = dict(map(_read_event, self.events))
        if len(choices) < len(self.events):
            raise UserError("--events names a signal twice.")
        return choices or dict(config[GameSettings].event_choices)

    def check(self, config: Config, spec: EnvSpec) -> None:
        maker, game = config[ModeSettings].maker, config[GameSettings]
        for name, readers in _READERS.items():
            if maker not in readers:
                self.needs(f"--maker (in a population, --method) {' or '.join(readers)}", name)
        if not maker:
            return
        if not spec.learning_seats:
            raise UserError("--maker needs --multi-agent, with the number of seats.")
        if maker in ("mep", "brdiv", "comedi") and game.num_policies == 1:
            raise UserError(f"--maker {maker} needs --num-policies 2 or more.")
        if maker in ("brdiv", "comedi") and not game.critic_sees_partners:
            raise UserError(f"--maker {maker} needs --critic-sees-partners.")
        if maker in ("brdiv", "hsp") and not game.separate_model:
            raise UserError(f"--maker {maker} needs --separate-model, for each peer's response.")
        if maker in ("mep", "comedi") and config[NetworkSettings].recurrent_policy:
            raise UserError(
                f"In {maker} members act on each other's observations, which a --recurrent-policy "
                "cannot."
            )
        if maker == "hsp" and not self.event_choices(config):
            raise UserError(
                "hsp needs events, and this game lists none. Name some of its signals with "
                f"--events. It declares: {', '.join(spec.signals) or 'none'}."
            )


def _read_event(text: str) -> tuple[str, tuple[float, ...]]:
    name, *words = re.split(r"\s*:\s*", text.strip())
    try:
        weights = tuple(map(float, words))
    except ValueError:
        weights = (math.nan,)
    if not (name and all(abs(weight) <= MAX_REAL for weight in weights)):
        raise UserError(f"--events takes NAME or NAME:WEIGHT:WEIGHT..., not {text!r}.")
    return name, weights or (-1.0, 0.0, 1.0)
