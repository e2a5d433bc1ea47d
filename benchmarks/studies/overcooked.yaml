# No advice, desire-shaped reward or names of dishes.
env_name: Overcooked
recipes: [rapport, pace, generalist, liamx, lilix, meliba, plastic, no_history]
seeds: [1, 2, 3]
settings:
  num_env_steps: 14M
  advice_coef: 0
  desire_share: 0
  peer_labels: identity
  ent_coef_decay_steps: 85%  # Where plastic's policies stop learning.
  eval_interval: 0
tuning:
  trials: 4
  round_size: 2
  steps: 50%
  space:
    lr: {low: 1e-3, high: 6e-3, log: true}
    entropy_coef: {low: 0.02, high: 0.1, log: true}
  # Each method also searches the setting that most belongs to it.
  spaces:
    rapport:
      policy_cls_reward_coef: {low: 3, high: 40, log: true}
    pace:
      policy_cls_reward_coef: {low: 5, high: 80, log: true}
      policy_cls_reward_decay_steps: [80%]  # Its recipe has a fixed number, for a shorter run.
    generalist:
      rnn_chunk_length: [10, 20, 50]
    liamx:
      auxiliary_peer_act_pred_coef: {low: 0.1, high: 3, log: true}
    lilix:
      auxiliary_transition_pred_coef: {low: 0.1, high: 3, log: true}
    meliba:
      meliba_kl_coef: {low: 0.005, high: 0.5, log: true}
    plastic:
      plastic_eta: {low: 0.05, high: 1, log: true}
