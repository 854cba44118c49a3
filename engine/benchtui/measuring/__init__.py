"""Runs a preset: worker processes, stopping rules, telemetry and the event stream."""
