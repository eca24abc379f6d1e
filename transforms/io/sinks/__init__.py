"""Databases that mirror the published tables, for dashboards."""
