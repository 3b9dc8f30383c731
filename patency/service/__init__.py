"""What can be done to studies and trials, the same in both deployments."""
