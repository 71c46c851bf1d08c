# For `ray job submit --runtime-env cluster/runtime-env.yaml`. The nodes already hold the
# dependencies (see Dockerfile). Ray shows this file in the job's metadata: never put a key here.
env_vars:
  RAY_USAGE_STATS_ENABLED: "0"
  VLLM_NO_USAGE_STATS: "1"
  HF_HUB_DISABLE_TELEMETRY: "1"
  DO_NOT_TRACK: "1"
excludes:
  - /.git
  - /benchmarks
  - /docs
  - /tests
