"""The figures that the paper reports (Xu, Liang and Xie): one seed, 100 episodes, an unstated test condition."""

BRANCHES = ("none", "sensor", "actuator", "radar", "combined")
# By branch and intensity, from its section 5.2, its discussion and Table 1.
RESULTS: dict[tuple[str, float], dict[str, float]] = {
    ("none", 1.0): {"fall_rate": 0.24, "return": 101.45, "survival_s": 20.932},
    ("sensor", 1.0): {"fall_rate": 0.31, "survival_s": 20.18},
    ("actuator", 1.0): {"fall_rate": 0.19, "return": 114.32},
    ("combined", 1.0): {"fall_rate": 0.19},
    ("sensor", 0.5): {"fall_rate": 0.275, "return": 94.20},
    ("sensor", 2.0): {"fall_rate": 0.382, "return": 72.15},
    ("actuator", 0.5): {"fall_rate": 0.21, "return": 108.60},
    ("actuator", 2.0): {"fall_rate": 0.205, "return": 112.40},
    ("radar", 0.5): {"fall_rate": 0.248, "return": 99.10},
    ("radar", 2.0): {"fall_rate": 0.285, "return": 92.30},
    ("combined", 0.5): {"fall_rate": 0.221, "return": 106.80},
    ("combined", 2.0): {"fall_rate": 0.234, "return": 102.50},
}
