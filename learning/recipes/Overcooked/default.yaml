extends: rapport
