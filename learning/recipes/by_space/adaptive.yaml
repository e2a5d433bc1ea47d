# PACE, for a game with several training peers and no recipe of its own.
extends: pace
history_size: 5
num_steps: 250
has_rew_done: true
