extends: ../shared/rapport.yaml
# One teacher serves every forager.
teacher_steps: 10%
max_teachers: 1
# The reward says little of which food a forager is heading for, and its next move says much.
auxiliary_peer_act_pred_coef: 1
