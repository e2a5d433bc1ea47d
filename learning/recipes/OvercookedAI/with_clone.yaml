# Train with the clone of human players, and score with the held-out proxy, as PPO_BC does.
extends: ../shared/no_history.yaml
partners: human
history_size: 1
