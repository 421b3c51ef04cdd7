"""A stand-in for a model that takes no time and knows nothing."""

import json
import random
from typing import Any

from optuna_llm.llm.function import ModelFunction


def instant_model(seed: str) -> ModelFunction:
    rng = random.Random(seed)
    return lambda prompt, schema: json.dumps(fill(schema, rng))


def fill(schema: dict[str, Any], rng: random.Random) -> Any:
    """A random value that follows a reply schema."""
    if "enum" in schema:
        return rng.choice(schema["enum"])
    match schema.get("type"):
        case "object":
            return {name: fill(part, rng) for name, part in schema["properties"].items()}
        case "array":
            return [fill(schema["items"], rng) for _ in range(schema.get("minItems", 3))]
        case "integer":
            return rng.randint(schema.get("minimum", 0), schema.get("maximum", 9))
        case "number":
            return rng.uniform(schema.get("minimum", 0), schema.get("maximum", 1))
    return "Scripted."
