# Stage 3: the same behaviour from a policy that has the time inputs. It needs --distil-from.
extends: time_plain.yaml
time_mode: distil
num_env_steps: 300k
curriculum: false
milestones: false
rollback_kl: null
