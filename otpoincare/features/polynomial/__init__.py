"""Polynomial features."""
