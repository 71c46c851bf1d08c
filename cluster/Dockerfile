# From the repository's root: docker build -f cluster/Dockerfile -t pancasila .
# One image serves the CPU head and the GPU workers.
# vLLM compiles kernels with CUDA 13, and Ray's -gpu tag is CUDA 12.1. A GPU host needs NVIDIA
# driver 580 or later.
FROM rayproject/ray:2.61.0-py311-cu130

COPY --chown=ray pyproject.toml README.md /tmp/source/
COPY --chown=ray pancasila /tmp/source/pancasila
COPY --chown=ray analysis /tmp/source/analysis
COPY --chown=ray backends /tmp/source/backends
COPY --chown=ray curation /tmp/source/curation
COPY --chown=ray jobs /tmp/source/jobs
RUN pip install --no-cache-dir "ray==2.61.0" "/tmp/source[vllm,transformers]"

ENV RAY_USAGE_STATS_ENABLED=0 VLLM_NO_USAGE_STATS=1 HF_HUB_DISABLE_TELEMETRY=1
