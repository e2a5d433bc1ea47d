# Does a history encoder beat a recurrent network on Kuhn poker, at either learning rate?
env_name: KuhnPoker
recipes: [default, generalist]
seeds: [1, 2, 3]
settings:
  num_env_steps: 2M
grid:
  lr: [1e-3, 3e-3]
