# The networks that a game with several peers had by default before `rapport`,
# for building on such runs.
extends: [without_pool, ../parts/latent.yaml, ../parts/safe_bonus.yaml]
history_size: 5
num_steps: 250
