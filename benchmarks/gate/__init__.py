"""The gate: error, honesty and time of the default fit, for any two commits."""
