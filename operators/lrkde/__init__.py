"""LR-KDE: a kernel density of a stream's recent past, with a bandwidth for each local region."""
