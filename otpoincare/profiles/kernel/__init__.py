"""Kriging and kernel ridge regression."""
