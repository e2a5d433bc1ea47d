extends: rapport
replaces: advised
