"""Features of groups of inputs."""
