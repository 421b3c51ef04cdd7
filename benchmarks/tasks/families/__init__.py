"""One module for each family of tasks that share a description."""
