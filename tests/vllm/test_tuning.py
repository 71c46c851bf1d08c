import pytest

from tests.tuning_checks import TuningChecks

pytestmark = pytest.mark.vllm


class TestVllm(TuningChecks):
    engine_name = "vllm"

    def check_multimodal_adapters(self, architecture, folder):
        pytest.importorskip("torchvision", reason="vLLM imports it for a multimodal model")
        super().check_multimodal_adapters(architecture, folder)
