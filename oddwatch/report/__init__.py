"""One self-contained page of episodes, incidents, series and models."""
