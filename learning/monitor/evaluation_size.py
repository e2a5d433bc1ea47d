"""How large an online test may be, which training must know before it starts."""

from environment import GameSettings, Pools, UserError
from learning.config import Config
from learning.mode import ModeSettings
from learning.model.encoder.batched import EncoderSettings
from learning.monitor.settings import MonitorSettings
from learning.storage.context import HistorySettings

MOST_EPISODES, MOST_TABLE_CELLS, MOST_PERIODS = 10_000, 2_000_000, 100_000_000


def require_playable(peers: int, episodes: int, repeats: int, flags: tuple[str, str]) -> None:
    """`flags` are those that set the episodes and the repeats."""
    if episodes > (most := min(MOST_EPISODES, MOST_TABLE_CELLS // peers)):
        raise UserError(
            f"{flags[0]}: in evaluation with these peers a period can have {most:,} at most, "
            f"not {episodes:,} episodes."
        )
    if repeats > (most := MOST_PERIODS // peers):
        raise UserError(f"{flags[1]}: with {peers:,} peer sets the limit is {most:,}.")


def check_evaluations(config: Config, pools: Pools | None = None) -> None:
    """Refuse a validation or a final test that is too large. Without `pools`, for any peers."""
    monitor, game, pools = config[MonitorSettings], config[GameSettings], pools or Pools()
    episodes = monitor.eval_episodes or config[HistorySettings].history_size
    source = "--eval-episodes" + ("" if monitor.eval_episodes else " (by default --history-size)")
    is_self_play = game.multi_agent > 1
    has_own_networks = len(pools.train) > 1 or game.opponent_id is not None
    is_best_response = config[EncoderSettings].knows_peer or (
        config[ModeSettings].individual and has_own_networks and not is_self_play
    )
    if monitor.eval_interval != 0 and game.allows_copies:
        peers = 1 if is_self_play else len(pools.train if is_best_response else pools.validation)
        flags = source, "--validation-repeats"
        require_playable(peers, episodes, monitor.validation_repeats, flags)
    if monitor.eval_repeats:
        peers = len(pools.train if is_best_response else pools.eval)
        require_playable(peers, episodes, monitor.eval_repeats, (source, "--eval-repeats"))
