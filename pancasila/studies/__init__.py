"""The ways of asking a model about a dilemma, each with how its replies are read."""
