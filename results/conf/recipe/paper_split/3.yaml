defaults: [/recipe/robust/3@_here_, _self_]
iterations: 200
