extends: pace
