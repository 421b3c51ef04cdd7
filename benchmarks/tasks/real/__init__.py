"""Small true trainings. A module is one search space, written as its users would write it.

Each holds a `DESCRIPTION`, the library's own `DEFAULTS` (or the nearest values in range), and an
`objective(trial, data)`, which asks for every parameter before it touches the data. A model may be
shown that function's source, so the quirks of the data stay in `datasets.py`.
"""
