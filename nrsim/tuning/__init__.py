"""The benchmark: tune legacy and the user's predictors alike, compare the winners on other drops, and judge."""
