extends: rapport
replaces: with_visits
