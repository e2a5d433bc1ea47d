extends: ../parts/pace.yaml
# What a hint meant shows in the points that follow it.
has_rew_done: true
