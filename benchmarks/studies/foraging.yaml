# The game has no shaping to leave out.
env_name: Foraging
recipes: [rapport, default, pace, generalist, liamx, lilix, meliba, plastic, no_history]
seeds: [1, 2, 3]
settings:
  num_env_steps: 3M
  ent_coef_decay_steps: 85%  # Where plastic's policies stop learning.
  eval_interval: 0
tuning:
  trials: 6
  round_size: 3
  steps: 25%
  space:
    lr: {low: 5e-4, high: 6e-3, log: true}
    entropy_coef: {low: 0.003, high: 0.08, log: true}
  # Each method also searches the setting that most belongs to it.
  spaces:
    rapport:
      policy_cls_reward_coef: {low: 1, high: 60, log: true}
    default:
      auxiliary_policy_cls_coef: {low: 0.01, high: 1, log: true}
    pace:
      policy_cls_reward_coef: {low: 0.1, high: 10, log: true}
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
