"""Whether the peers that choose settings are also those that score them."""

from collections.abc import Mapping

from learning import Config
from learning.checkpoints.trained import describe_pool


def leak_notes(games: Mapping[str, Config]) -> list[str]:
    """A warning for each such game. A peer is known by how it plays, whatever its name."""
    notes = []
    for name, config in games.items():
        pools = config.task().pools
        met, held_out = (
            [
                ([peer.player for peer in peer_set.peers], parameters)
                for peer_set, parameters in zip(pool, describe_pool(pool), strict=True)
            ]
            for pool in (pools.validation, pools.eval)
        )
        if pools.eval[0].peers and (shared := sum(each in met for each in held_out)):
            where = f"{name}: " if name else ""
            notes.append(
                f"{where}{shared} of the {len(held_out)} evaluation peer sets are validation peers "
                "too, so tuning has met them, and their scores are not held out."
            )
    return notes
