# An autoscaling cluster on AWS: `ray up cluster/ray.yaml`.
# Set the image, the region and ImageId first. Without an ImageId, Ray picks Ubuntu 18.04, and
# CUDA 13 needs NVIDIA driver 580 or later. This prints a current one for the region:
#   aws ssm get-parameter --region ap-southeast-1 --query Parameter.Value --output text --name \
#     /aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-24.04/latest/ami-id
cluster_name: pancasila
max_workers: 5
idle_timeout_minutes: 5

provider:
  type: aws
  region: ap-southeast-1
  cache_stopped_nodes: false
auth:
  ssh_user: ubuntu

docker:
  image: registry.example.com/pancasila:latest
  container_name: pancasila
  run_options:
    - --ulimit nofile=65536:65536
    - --env "PANCASILA_GPU_NODES=4 of 1x44, 1 of 4x44"  # the worker types below: GPUs x GiB each
    - --env-file /tmp/ray_tmp_mount/pancasila/keys.env  # where Ray puts the mount below

# NAME=value lines: the API keys and HF_TOKEN. They reach jobs through the nodes' environment.
file_mounts:
  /keys.env: ~/.config/pancasila/keys.env

head_node_type: head
available_node_types:
  head:
    resources: {}
    node_config:
      InstanceType: m6i.2xlarge
      ImageId: &machine_image ami-SET-THIS
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 150}
  one_gpu:
    min_workers: 0
    max_workers: 4
    resources: {GPU: 1}
    node_config:
      InstanceType: g6e.2xlarge
      ImageId: *machine_image
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 400}
  four_gpus:
    min_workers: 0
    max_workers: 1
    resources: {GPU: 4}
    node_config:
      InstanceType: g6e.12xlarge
      ImageId: *machine_image
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 1000}

setup_commands: []
head_setup_commands: []
