"""Declarations of everything that is stored or published, and of the settings. No input or output."""
