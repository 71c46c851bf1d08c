import pytest

from tests.tuning_checks import TuningChecks

pytestmark = pytest.mark.vllm


class TestVllm(TuningChecks):
    engine_name = "vllm"
