# `lilix`, with only the last episode as its history.
extends: lilix
last_episode_only: true
