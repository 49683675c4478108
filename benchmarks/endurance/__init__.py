"""Long or heavy runs, which show that nothing is lost and nothing grows."""
