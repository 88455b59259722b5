"""A model's loss on some data, as a function of one vector of weights."""
