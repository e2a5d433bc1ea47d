# A model of each training peer and its best response; it plays the likeliest one's.
extends: [base, ../parts/belief.yaml]
belief: plastic
# The responses stop learning here.
ent_coef_decay_steps: 85%
