# Isaac Gym Preview 4, in a worker process. docs/isaacgym.md sets it up.
name: isaacgym
python: ${oc.env:BLIND_ISAACGYM_PYTHON,null} # the interpreter that can import isaacgym
