# `combined`, and a hit on a leg also makes one of its joints limp.
defaults: [combined, _self_]
actuator: {impact: true}
