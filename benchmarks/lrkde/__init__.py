"""LR-KDE beside the published algorithm, its baselines and offline estimators."""
