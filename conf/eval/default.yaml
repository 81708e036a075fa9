# The values under `eval:` in config.yaml.
{}
