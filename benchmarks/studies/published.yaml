# Every method in five games, with the same steps, the same tuning budget and no aid from a game:
#   rapport study benchmarks/studies/published.yaml --run-dir runs/published --figures runs/paper
recipes: [rapport, pace, generalist, liamx, lilix, meliba, plastic, no_history]
seeds: [1, 2, 3]
settings:
  ent_coef_decay_steps: 85%  # Where plastic's and gscu's policies stop learning.
  eval_interval: 0
games:
  Overcooked:
    num_env_steps: 14M
    advice_coef: 0
    desire_share: 0
    peer_labels: identity
  Kuhn poker:
    env_name: KuhnPoker
    recipes: [rapport, pace, generalist, liamx, lilix, meliba, plastic, gscu, no_history]
    num_env_steps: 2M
    reward_terms: []
    reward_weights: []
  Predator-prey:
    env_name: MPE
    num_env_steps: 3M
    visit_reward_coef: 0
  Foraging:
    num_env_steps: 2M
  Coordination ring:
    env_name: OvercookedAI
    layout: coordination_ring
    num_env_steps: 3M
    reward_terms: []
    reward_weights: []
tuning:
  trials: 6
  round_size: 3
  steps: 25%
  space:
    lr: {low: 5e-4, high: 1e-2, log: true}
    entropy_coef: {low: 0.01, high: 0.3, log: true}
  # Each method also searches the setting that most belongs to it.
  spaces:
    rapport:
      policy_cls_reward_coef: {low: 1, high: 60, log: true}
    pace:
      policy_cls_reward_coef: {low: 0.03, high: 60, log: true}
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
    gscu:
      gscu_exploration: {low: 0.05, high: 0.5}
