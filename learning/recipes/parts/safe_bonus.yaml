# PACE's classifier and identification reward, for a game whose reward is not known beforehand.
has_rew_done: true
auxiliary_policy_cls_coef: 1.0
# Paid once for each rise of the belief, in the game's own units, and fading. Paid at every step,
# it would reward dragging episodes out.
policy_cls_reward_coef: 2
policy_cls_reward_relative: true
policy_cls_reward_mode: max_diff
policy_cls_reward_decay_steps: 80%
