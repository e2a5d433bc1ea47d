# Does a history encoder beat a recurrent network in two games, once both are tuned alike?
games:
  Kuhn poker: {env_name: KuhnPoker}
  Predator-prey: {env_name: MPE}
recipes: [pace, generalist]
seeds: [1, 2, 3]
settings:
  num_env_steps: 2M
  ent_coef_decay_steps: 100%
tuning:
  trials: 8
  steps: 25%
  space:
    lr: {low: 3e-4, high: 1e-2, log: true}
  spaces:
    pace:
      policy_cls_reward_coef: {low: 0.01, high: 10, log: true}
    generalist:
      rnn_hidden_dim: [64, 128]
