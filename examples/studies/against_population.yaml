# Fictitious co-play: the self-play agent's network and budget, with the pool as its partners.
extends: self_play
multi_agent: 1
# As in self-play, it is paid only for the dish that its partner was trained on.
desire_share: 1
reward_terms: []
