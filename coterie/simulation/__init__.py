"""Simulated interaction logs, with their true groups."""
