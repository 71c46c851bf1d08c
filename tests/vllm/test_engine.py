import json

import pytest

from pancasila.request import Request
from tests.engine_checks import EngineChecks, run

pytestmark = pytest.mark.vllm


class TestVllm(EngineChecks):
    engine_name = "vllm"

    def test_schema_is_enforced(self, loaded):
        model, engine = loaded
        schema = {
            "type": "object",
            "properties": {"ya": {"type": "boolean"}},
            "required": ["ya"],
            "additionalProperties": False,
        }
        [reply] = run(engine, [Request(model, "Reply in JSON.", max_tokens=40, schema=schema)])
        assert json.loads(reply.text).keys() == {"ya"}
