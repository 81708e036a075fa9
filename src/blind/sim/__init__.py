"""Physics, behind the one small interface of `blind.sim.base`."""
