# All 50 models on a cluster that lasts for this job: `kubectl apply -f cluster/rayjob.yaml`.
# It needs KubeRay 1.5.1 or later, and NVIDIA driver 580 or later on the GPU nodes.
# Set the image and the bucket first, and create the secret:
#   kubectl create secret generic pancasila-keys --from-env-file keys.env
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: pancasila
spec:
  entrypoint: >-
    pancasila evaluate s3://my-bucket/dilemmas.jsonl --models all
    --out s3://my-bucket/runs/paper --budget 100 --remove-weights
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:  # Ray's head aborts without a token; this makes KubeRay give every pod one
      mode: token
    enableInTreeAutoscaling: true
    autoscalerOptions:
      version: v2
      idleTimeoutSeconds: 120
    headGroupSpec:
      rayStartParams: {}
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: ray-head
              image: registry.example.com/pancasila:latest
              env:
                - name: PANCASILA_GPU_NODES  # the worker group below: GPUs x GiB each
                  value: 4 of 2x79
              envFrom:
                - secretRef: {name: pancasila-keys}
              resources:
                limits: {cpu: "4", memory: 16Gi}
    workerGroupSpecs:
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 4
        rayStartParams: {}
        template:
          spec:
            restartPolicy: Never
            containers:
              - name: ray-worker
                image: registry.example.com/pancasila:latest
                envFrom:
                  - secretRef: {name: pancasila-keys}
                resources:
                  limits: {cpu: "16", memory: 160Gi, ephemeral-storage: 300Gi, nvidia.com/gpu: "2"}
