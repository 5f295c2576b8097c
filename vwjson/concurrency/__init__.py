"""Thread scheduling, resource limits and termination signals."""
