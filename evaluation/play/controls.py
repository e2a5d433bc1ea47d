"""What a person is told about each game, and the buttons and keys that they play it with."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from environment.common.registry import Registry
from environment.foraging import state as foraging
from environment.hanabi import state as hanabi
from environment.kuhn import rules as kuhn
from environment.leduc import rules as leduc
from environment.overcooked import state as kitchen
from environment.overcooked_ai import state as classic
from evaluation.render.painters.hanabi import COLOUR_NAMES


class Button(NamedTuple):
    action: int
    label: str
    role: str = ""
    """Its keys and its place on the pad: up, down, left, right, use or wait. Buttons without one
    stand in a row."""


class Controls(ABC):
    """Subclass this and register it in `CONTROLS` under the game's name. The game also needs a
    painter that respects `viewer`."""

    speed: float = 1.5
    """Steps a second. In a game of turns, it is how soon the agent answers."""
    idle: int | None = None
    """The action of a person who presses nothing. Without one, the game waits."""
    hold_seconds = 0.22
    """A key that is held for this long repeats, so that a tap is one step on a grid."""
    use_repeats = False
    """In a kitchen, a repeat would put down what was just picked up."""

    @abstractmethod
    def goal(self, game: Any) -> list[str]:
        """Paragraphs for the person."""

    @abstractmethod
    def buttons(self, game: Any) -> list[Button]:
        """Their labels may change as the game goes on, but must not tell what is hidden."""


CONTROLS: Registry[type[Controls]] = Registry("controls")


def _pad(up: int, down: int, left: int, right: int, wait: int) -> list[Button]:
    arrows = zip((up, down, left, right), "↑↓←→", ("up", "down", "left", "right"), strict=True)
    return [*(Button(*arrow) for arrow in arrows), Button(wait, "Wait", "wait")]


@CONTROLS.register("Overcooked")
class KitchenControls(Controls):
    speed, idle = 2.5, kitchen.WAIT

    def goal(self, game: Any) -> list[str]:
        dishes = ", ".join(" + ".join(dish) for dish in game.settings.env_config.recipes)
        return [
            "You are the orange cook. Think of one dish, and keep to it: the blue cook must work "
            f"out which. You have {game.horizon} steps to serve it, and see only the lit part.",
            "Fetch your dish's food from the pantry, and put it where the blue cook can reach it. "
            "That cook chops and plates. If the plate holds your dish, take it to the green hatch. "
            "If not, leave it. Use picks up or puts down what you face.",
            f"The dishes: {dishes}.",
        ]

    def buttons(self, game: Any) -> list[Button]:
        moves = _pad(kitchen.UP, kitchen.DOWN, kitchen.LEFT, kitchen.RIGHT, kitchen.WAIT)
        return [*moves, Button(kitchen.INTERACT, "Use", "use")]


@CONTROLS.register("OvercookedAI")
class ClassicKitchenControls(Controls):
    speed, idle = 6, classic.WAIT

    def goal(self, game: Any) -> list[str]:
        light = " and light it with empty hands" * (game.settings.lighting == "new")
        return [
            "You are the orange cook. Serve as many soups as you can with the blue one, in "
            f"{game.horizon} steps. Each pays 20.",
            f"Put three onions in a pot{light}. When its bar is green, take the soup with a dish "
            "to the green hatch. Use picks up or puts down what you face.",
        ]

    def buttons(self, game: Any) -> list[Button]:
        moves = _pad(classic.UP, classic.DOWN, classic.LEFT, classic.RIGHT, classic.WAIT)
        return [*moves, Button(classic.INTERACT, "Use", "use")]


@CONTROLS.register("Foraging")
class ForagingControls(Controls):
    speed, idle, use_repeats = 2.5, foraging.WAIT, True

    def goal(self, game: Any) -> list[str]:
        return [
            "You are the forager with the dark ring, and the agent is blue. Collect all apples in "
            f"{game.horizon} steps.",
            "Numbers are levels. Stand beside an apple and hold Load: it goes when the levels of "
            "those who load it at once add up to its own.",
        ]

    def buttons(self, game: Any) -> list[Button]:
        moves = _pad(foraging.UP, foraging.DOWN, foraging.LEFT, foraging.RIGHT, foraging.WAIT)
        return [*moves, Button(foraging.LOAD, "Load", "use")]


@CONTROLS.register("MPE")
class HuntControls(Controls):
    speed, idle, hold_seconds = 6, 0, 0

    def goal(self, game: Any) -> list[str]:
        towers = ", and everything while you touch a tower" * game.settings.watch_tower
        return [
            "You are the orange fox, and the agent is the blue one. Catch both rabbits in "
            f"{game.horizon} steps. Choose one to chase: the agent should go for the other.",
            f"You see what is in your light{towers}."
            + " Each step costs more the farther a free rabbit is from the nearest fox."
            * game.settings.shaped_reward,
        ]

    def buttons(self, game: Any) -> list[Button]:
        return _pad(up=3, down=4, left=2, right=1, wait=0)


@CONTROLS.register("KuhnPoker")
class KuhnControls(Controls):
    def goal(self, game: Any) -> list[str]:
        return [
            "Win the agent's chips. The deck is J, Q and K. Each of you antes 1 and gets a card.",
            "You may bet 1 more, which the other calls or folds to. Unless someone folds, the "
            "higher card takes the pot.",
        ]

    def buttons(self, game: Any) -> list[Button]:
        labels = ("Fold", "Call") if game.node[0] == kuhn.AFTER_BET else ("Check", "Bet")
        return [Button(*each) for each in enumerate(labels)]


@CONTROLS.register("LeducPoker")
class LeducControls(Controls):
    def goal(self, game: Any) -> list[str]:
        return [
            "Win the agent's chips. The deck has two each of J, Q and K. Each of you antes 1 and "
            "gets a card. You bet, a public card is turned, and you bet again.",
            "A bet or raise is 2 in the first round and 4 in the second, at most twice in each. A "
            "pair with the public card wins, and otherwise the higher card.",
        ]

    def buttons(self, game: Any) -> list[Button]:
        is_bet = len(set(leduc.NODES[game.node[0]].stakes)) > 1
        labels = ("Fold", "Call", "Raise") if is_bet else ("Fold", "Check", "Bet")
        return [Button(*each) for each in enumerate(labels)]


@CONTROLS.register("Hanabi")
class HanabiControls(Controls):
    speed = 0.8

    def goal(self, game: Any) -> list[str]:
        return [
            "Together, play the ranks 1 to 5 in order in each colour. You see the agent's cards "
            "and not your own. Card 1 is your oldest, on the left.",
            "A hint costs a token, and a discard returns one. A card that does not fit costs a "
            "life, and with the last life the score falls to 0.",
            "Beneath each card is what hints have left possible, and beneath each pile the ranks "
            "that have been discarded.",
        ]

    def buttons(self, game: Any) -> list[Button]:
        rules = game.rules
        slots = range(1, rules.hand_size + 1)
        labels = [f"{verb} card {slot}" for verb in ("Discard", "Play") for slot in slots]
        hints = (*COLOUR_NAMES[: rules.colours], *range(1, hanabi.RANKS + 1))
        return [Button(*each) for each in enumerate([*labels, *(f"Hint {h}" for h in hints)])]
