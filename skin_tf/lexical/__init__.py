"""Classifiers on n-grams and quantities: how each is fitted, beside its graph."""
