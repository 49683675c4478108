"""Incidents gathered into episodes: first those of one key, then storms across the fleet."""
