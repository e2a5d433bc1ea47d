# For a game with several training peers and no recipe of its own.
extends: rapport
replaces: former_default
