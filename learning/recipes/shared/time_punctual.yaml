# Stage 5: success on schedule, within the bound on instability. It needs --init-from and
# --time-bounds.
extends: time_plain.yaml
time_mode: punctual
num_env_steps: 4M
curriculum: false
gamma: 1
reset_critic: true
critic_warmup_updates: 10
costs: instability_cost
normalize_costs: true
milestone_cost_price: 1000
