# @package _global_
defaults:
  - override /hydra/launcher: submitit_slurm

cluster: # for each job
  name: slurm
  partition: null
  account: null
  gpus: 0
  cpus: 4
  memory_gb: 8
  time_min: 240

# Any other setting of Hydra's submitit launcher works too, as in hydra.launcher.qos=long.
hydra:
  launcher:
    partition: ${cluster.partition}
    account: ${cluster.account}
    gpus_per_node: ${cluster.gpus}
    cpus_per_task: ${cluster.cpus}
    mem_gb: ${cluster.memory_gb}
    timeout_min: ${cluster.time_min}
    max_num_timeout: 100 # a job that runs out of time saves, and is queued again
