"""Stable group ids across windows, the changes between windows, and summaries of the groups."""
