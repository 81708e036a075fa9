defaults: [/recipe/robust/1@_here_, _self_]
iterations: 600
