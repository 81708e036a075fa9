# Train only.
conditions: []
