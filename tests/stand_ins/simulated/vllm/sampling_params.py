from types import SimpleNamespace

SamplingParams = StructuredOutputsParams = SimpleNamespace
RequestOutputKind = SimpleNamespace(FINAL_ONLY="final")
