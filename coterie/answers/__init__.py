"""What a reader asks of the tables: what changed, why, and how groups relate to the official ones."""
