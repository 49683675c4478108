"""Looking ahead on the corpus: the forecast, and warnings before a failure."""
