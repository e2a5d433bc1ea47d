env_name: Overcooked
recipes: [pace, pace_without_reward.yaml, generalist, lilix]
seeds: [1, 2, 3]
settings:
  eval_interval: 1M
