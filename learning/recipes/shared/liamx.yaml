# `liam`, with a state that lasts the period.
extends: liam
use_meta_episode: true
all_has_final_obs: true
