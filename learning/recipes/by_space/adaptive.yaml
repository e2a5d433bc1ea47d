# PACE, for a game with several training peers and no recipe of its own.
extends: pace
