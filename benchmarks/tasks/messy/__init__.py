"""Tasks of the other suites, under the conditions that ordinary studies meet."""
