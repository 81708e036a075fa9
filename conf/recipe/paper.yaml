# @package _global_
# The values in config.yaml and stage/.
{}
