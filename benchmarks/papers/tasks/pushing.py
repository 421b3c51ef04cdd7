"""Task 7: two robot hands push two objects to their goals (Wang et al., 2018), in Box2D."""

import math
from pathlib import Path
from typing import Any
from typing import NamedTuple

import Box2D
import numpy as np
from optuna import Trial

from benchmarks.papers.acquisition_rows import N_RANDOM_STARTS
from benchmarks.papers.acquisition_rows import ROWS
from benchmarks.papers.experiment import Experiment
from benchmarks.papers.experiment import Problem
from benchmarks.papers.experiment import Size

DESCRIPTION = (
    "Two robot hands push two objects on a plane: a box from (0, 2) to (4, 3.5), and a disc from "
    "(0, -2) to (-4, 3.5). Each hand starts at (x, y) and an angle, and holds a velocity and a "
    "spin for a duration in tenths of a second. The score is the fall in the objects' summed "
    "distance to their goals."
)
_GOALS = {"box": (4, 3.5), "disc": (-4, 3.5)}
_N_COASTING_STEPS = 100
_GAIN = 30  # of the controller that holds a hand's velocity
_NOISE = 0.01


class Push(NamedTuple):
    x: float
    y: float
    angle: float
    velocity_x: float
    velocity_y: float
    spin: float
    duration: float

    @property
    def n_steps(self) -> int:
        return int(10 * self.duration)


def load(size: Size, data_dir: Path | None) -> Experiment:
    problem = Problem("pushing", DESCRIPTION, _objective, n_random_starts=N_RANDOM_STARTS)
    return Experiment([problem], ROWS)


def _objective(trial: Trial) -> float:
    reward, positions = simulate([_suggest(trial, hand) for hand in ("hand1", "hand2")])
    trial.set_user_attr("final position", positions)
    return reward


def _suggest(trial: Trial, hand: str) -> Push:
    return Push(
        trial.suggest_float(f"{hand}_x", -5, 5),
        trial.suggest_float(f"{hand}_y", -5, 5),
        trial.suggest_float(f"{hand}_angle", 0, 2 * math.pi),
        trial.suggest_float(f"{hand}_velocity_x", -10, 10),
        trial.suggest_float(f"{hand}_velocity_y", -10, 10),
        trial.suggest_float(f"{hand}_spin", -5, 5),
        trial.suggest_float(f"{hand}_duration", 2, 30),
    )


def simulate(pushes: list[Push]) -> tuple[float, dict[str, list[float]]]:
    """The reward, and where each object comes to rest."""
    world, rng = Box2D.b2World(gravity=(0, 0)), np.random.default_rng(0)
    ground = world.CreateStaticBody()

    def add(shape: Any, density: float, friction: float, drag: float, **pose: Any) -> Any:
        body = world.CreateDynamicBody(**pose)
        body.CreateFixture(shape=shape, density=density, friction=friction)
        world.CreateFrictionJoint(bodyA=ground, bodyB=body, maxForce=drag, maxTorque=2)
        return body

    objects = {
        "box": add(Box2D.b2PolygonShape(box=(0.5, 0.5)), 0.05, 0.01, 5, position=(0, 2)),
        "disc": add(Box2D.b2CircleShape(radius=1), 0.05, 0.01, 5, position=(0, -2)),
    }
    hands = {
        add(Box2D.b2PolygonShape(box=(1, 0.3)), 0.1, 0.1, 2, position=(p.x, p.y), angle=p.angle): p
        for p in pushes
    }

    def distance_left() -> float:
        return sum(math.dist(objects[name].position, goal) for name, goal in _GOALS.items())

    at_first = distance_left()
    for step in range(max(push.n_steps for push in pushes) + _N_COASTING_STEPS):
        for hand, push in hands.items():
            if step < push.n_steps:
                x, y, spin = rng.normal([push.velocity_x, push.velocity_y, push.spin], _NOISE)
                gain = _GAIN * hand.mass
                hand.ApplyForceToCenter(gain * (Box2D.b2Vec2(x, y) - hand.linearVelocity), True)
                hand.ApplyTorque(gain * (spin - hand.angularVelocity), True)
        world.Step(0.01, 10, 10)
    positions = {name: [round(c, 2) for c in body.position] for name, body in objects.items()}
    return at_first - distance_left(), positions
