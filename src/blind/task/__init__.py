"""The POMDP, written once in batched torch, for every simulator."""
