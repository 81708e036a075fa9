defaults: [/recipe/robust/2@_here_, _self_]
iterations: 200
