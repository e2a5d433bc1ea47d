extends: self_play
multi_agent: 2
