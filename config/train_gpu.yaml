# What `--preset gpu` changes in train.yaml. These are the sizes that were measured on an
# NVIDIA H200. An update costs the same for 4,096 robots as for 16,384.
trainer:
  ros__parameters:
    format_version: 1
    num_envs: 16384
    steps: 200000000
    episode:
      curriculum_steps: 12000000
    ppo:
      horizon: 16
      epochs: 3
      mini_batches: 6
      optimiser: soap
