# What every method shares on foraging.
extends: ../by_space/discrete_pool.yaml
num_env_steps: 25M
food_offsets: true
