"""The package's exceptions and its warning."""


class ModelSetupError(RuntimeError):
    """The model cannot work until the user changes something. Always raised, never retried."""


class ModelError(RuntimeError):
    """The model gave no usable answer this time. Raised only under ``on_error="raise"``."""


class OptunaLLMWarning(UserWarning):
    """A trial fell back to the numeric search, or something was kept from the model."""
