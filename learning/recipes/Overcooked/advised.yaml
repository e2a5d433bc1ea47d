extends: pace
# Left to find the first look by reward, one run in a few unlearns it for good.
advice_signal: advice_with_look
