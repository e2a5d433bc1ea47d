# The rapport method itself, whatever the game's budget and networks. See docs/rapport.md.
extends: [latent.yaml, safe_bonus.yaml]
teacher_steps: 45%
policy_cls_warmup_steps: 5%
policy_cls_reward_type: information
stranger_weight: 1
normalize_reward: true
normalize_token_reward: true
normalize_latent: true
