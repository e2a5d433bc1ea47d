extends: ../shared/rapport.yaml
# The key point is a signal that this game adds.
visit_reward_coef: 0
num_env_steps: 18M
ent_coef_decay_steps: 100%
# One teacher serves every peer set.
teacher_steps: 10%
max_teachers: 1
# The prey show their paths in ordinary play, so no episode need be given over to finding out.
policy_cls_reward_coef: 5
policy_cls_reward_decay_steps: 80%
