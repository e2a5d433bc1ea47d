env_name: MPE
recipes: [pace, pace_without_reward.yaml, generalist, liam, liamx, lili, lilix]
seeds: [1, 2, 3]
settings:
  eval_interval: 1M
  num_env_steps: 2M
  ent_coef_decay_steps: 2M
