"""The tables of both papers, one command each. See docs/papers.md."""
