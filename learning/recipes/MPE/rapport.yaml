extends: ../shared/rapport.yaml
# The key point is a signal that this game adds.
visit_reward_coef: 0
lr: 6e-3
ent_coef_decay_steps: 100%
# One teacher serves every peer set.
teacher_steps: 10%
max_teachers: 1
# The prey show their paths in ordinary play, so no episode need be given over to finding out.
policy_cls_reward_coef: 1.2
policy_cls_reward_decay_steps: 80%
# They show them faintly, in the reward at each place and time, which has to be added up.
agg_func: evidence
all_has_all_time_steps: true
has_time_step: true
pre_hidden_dims: [64, 64]
latent_dim: 32
auxiliary_policy_cls_coef: 1
# With two, a short run ends before the actor has learned to use the posterior.
num_epochs: 4
