"""What every network shares: devices, seeds, the epoch loop and checkpoints."""
