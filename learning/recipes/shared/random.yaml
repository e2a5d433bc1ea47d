# Uniform over the legal actions, for a baseline that is logged and scored like any other run.
algo: random
joint_training: true
num_env_steps: 20k
