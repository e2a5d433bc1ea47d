"""What a page's words mean, for a reader who has only the page."""

from collections.abc import Iterable

from evaluation.report.scores import MEASURES

_ALWAYS = {
    "Period": "Episodes in a row with the same peers. The agent's history starts empty, and lasts "
    "for the whole period.",
    "Peer set": "The other players, one for each of their seats.",
}
_MEASURES = {
    "success": "The share of episodes that the game counts as won.",
    "expected_return": "The exact mean return of the strategy that the player had at the start of "
    "an episode, over every deal and every random choice. It estimates the same thing as Return, "
    "without the luck of the cards.",
    "return": "The sum of the game's own rewards in an episode, with no training bonus.",
    "cumulative_return": "The sum of the returns of the period so far.",
    "exploitability": "How far below the equilibrium's value the player's strategy would fall "
    "against the best response to it. Lower is safer.",
    "visits": "The key point is where the agent can go to see its peers: a kitchen's far room, or "
    "a tower.",
    "accuracy": "The share of peers that the agent's classifier names rightly at an episode's last "
    "decision, among those like a training peer.",
    "proximity": "(score − random) / (best response − random), against each peer set: 0 is random "
    "play, and 1 an agent that was trained for that peer set alone.",
}
_REFERENCES = {
    "random": "takes each legal action with the same probability.",
    "Nash": "plays an equilibrium strategy. Nobody can exploit it, and it does not adapt.",
    "best fixed": "plays the one strategy that does best against these peers as a whole: the most "
    "that can be had without adapting.",
    "greedy Bayesian": "knows the family that its peer comes from, updates its belief exactly "
    "after each hand, and plays the best response to the mean of it. It never explores.",
    "best response": "is told its peer's strategy and plays the best answer: an upper bound, which "
    "a player that must learn about its peer cannot reach from the start.",
}
_OTHER_REFERENCE = "comes from this game's own analysis."


def define(
    measures: Iterable[str], references: Iterable[str] = (), titles: dict[str, str] = MEASURES
) -> dict[str, str]:
    """The reference players and measures that a page shows, and the words that all pages use."""
    players = {
        name: f"A reference player that {_REFERENCES.get(name, _OTHER_REFERENCE)}"
        for name in references
    }
    return players | {titles[name]: _MEASURES[name] for name in measures} | _ALWAYS
