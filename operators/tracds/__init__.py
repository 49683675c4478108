"""TRACDS: a Markov chain over the clusters of a stream (Hahsler and Dunham, SDM 2011)."""
