"""Polynomial chaos."""
