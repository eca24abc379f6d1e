"""What the transforms read and write, without Beam: messages, the store and the databases."""
