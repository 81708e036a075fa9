"""Evaluation, statistics, the report and video."""
