# Gives the trainer this machine's GPUs. It needs the NVIDIA Container Toolkit.
services:
  trainer:
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu, utility, compute]}
