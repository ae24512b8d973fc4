"""Methods that turn runs into a model: features then profile, or both together."""
