"""The time and space that the package itself takes."""
