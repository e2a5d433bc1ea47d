# A policy that chooses a frozen time-aware policy's ratio. It needs --low-level-policy and
# --time-bounds. It is recurrent, because its own commands replace the ratio that gave the schedule.
extends: time_punctual.yaml
num_env_steps: 2M
num_steps: 200
recurrent_policy: true
rnn_hidden_dim: 32
rnn_chunk_length: 100
reset_critic: false
critic_warmup_updates: 0
milestones: false
eval_repeats: 100
