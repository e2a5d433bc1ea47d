env_name: KuhnPoker
recipes: [pace, pace_without_reward.yaml, generalist, liam, liamx, lili, lilix]
seeds: [1, 2, 3]
settings:
  eval_interval: 1M
