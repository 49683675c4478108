"""`replay --report`: one self-contained page of series, incidents and models."""
