extends: rapport
replaces: rapport
# A teacher here does no better for being told the peer, so the student gets every step.
teacher_steps: 0
policy_cls_warmup_steps: 0
policy_cls_reward_coef: 0
# The reward says little of which food a forager is heading for, and its next move says much.
auxiliary_peer_act_pred_coef: 1
