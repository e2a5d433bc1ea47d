extends: [../shared/time_punctual.yaml, ../parts/crane.yaml]
num_env_steps: 5M
# With the usual 0.99 the policy hurries and then waits: slowing down only puts the cost off.
cost_gammas: 0.9
cost_penalties: 1
# Or a new ratio within an episode would be strange to it. With more, it hurries in case of a rise.
ratio_changes: 1
# Or the long schedules' errors would drown the short ones'.
relative_mismatch: true
time_price: 700
# A ratio of 1 then lies inside the range, and not on its edge.
time_ratio: [0.2, 1.1]
entropy_coef: 0.01
ent_coef_decay_steps: 2.5M
critic_warmup_updates: 6
milestone_cost_price: 20
