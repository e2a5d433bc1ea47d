# One recurrent policy for the whole pool, whose state lasts the period.
extends: [base, ../parts/recurrent.yaml]
use_meta_episode: true
all_has_final_obs: true
