"""Plotly, which is optional. Import this module only once a figure is wanted."""

try:
    from plotly import colors  # type: ignore[import-untyped]
    from plotly.graph_objects import Figure  # type: ignore[import-untyped]
    from plotly.offline import get_plotlyjs  # type: ignore[import-untyped]
except ImportError as error:
    raise ImportError(
        'Plots need plotly. In your copy of optuna-llm, run: pip install ".[dashboard]"'
    ) from error

__all__ = ["Figure", "colors", "get_plotlyjs"]
