"""Prediction records, and their writers."""
