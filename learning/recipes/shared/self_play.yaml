# Every seat learns. Add --multi-agent with the number of seats.
extends: base
joint_training: true
history_size: 1
