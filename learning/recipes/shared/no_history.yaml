# One policy for the whole pool that sees only the present: what adapting has to beat.
extends: base
joint_training: true
