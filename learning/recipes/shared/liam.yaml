# Recurrent, and trained to predict what its peers see and do. Its state lasts one episode.
extends: [base, ../parts/recurrent.yaml]
all_has_last_action: true
auxiliary_peer_obs_pred_coef: 1.0
auxiliary_peer_act_pred_coef: 1.0
