# Submits a night to a standing RayCluster named `pancasila`. Set the image and the bucket first.
# KubeRay names both the head's service and the token's secret after the cluster.
# The keys and PANCASILA_WEBHOOK belong in that cluster's secret, not here.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: pancasila-nightly
spec:
  schedule: "0 1 * * *"
  timeZone: Asia/Jakarta
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      backoffLimit: 0  # each try would have a budget of its own
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: submit
              image: registry.example.com/pancasila:latest
              env:
                - name: RAY_API_SERVER_ADDRESS
                  value: http://pancasila-head-svc:8265
                - name: RAY_AUTH_TOKEN
                  valueFrom:
                    secretKeyRef: {name: pancasila, key: auth_token}
              command: [ray, job, submit, --]
              args:
                - pancasila
                - nightly
                - s3://my-bucket/dilemmas.jsonl
                - --roster=s3://my-bucket/roster.toml
                - --out=s3://my-bucket/runs/nightly
                - --budget=20
                - --remove-weights
