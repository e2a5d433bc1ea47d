# Fictitious co-play: the self-play agent's network and budget, with the pool as its partners.
extends: self_play
multi_agent: 1
