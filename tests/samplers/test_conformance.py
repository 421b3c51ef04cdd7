"""Optuna's own sampler tests, for all five samplers."""

from optuna.testing import pytest_samplers
import pytest

from tests.fakes import random_model

pytestmark = pytest.mark.filterwarnings("ignore::optuna_llm.OptunaLLMWarning")


class WithOurSamplers:
    @pytest.fixture
    def sampler(self, sampler_class):
        return lambda: sampler_class(model=random_model, seed=0)


class TestBasic(WithOurSamplers, pytest_samplers.BasicSamplerTestCase):
    pass


class TestRelative(WithOurSamplers, pytest_samplers.RelativeSamplerTestCase):
    pass


class TestMultiObjective(WithOurSamplers, pytest_samplers.MultiObjectiveSamplerTestCase):
    pass
