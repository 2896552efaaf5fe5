"""Finding models, reading their signatures and making their inputs."""
