"""Outside code as games and peers: Gymnasium, PettingZoo and the players of pool files."""

from environment.adapters.importing import import_module
from environment.adapters.outside_game import OutsideGame
from environment.adapters.peers import PEER_KINDS, RandomPeer
from environment.adapters.scripted_peer import Turn

__all__ = ["PEER_KINDS", "OutsideGame", "RandomPeer", "Turn", "import_module"]
