"""Run identity and storage, the curriculum, sweeps and tracking."""
