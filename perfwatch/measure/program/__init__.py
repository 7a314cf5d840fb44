"""A program that a command starts, measured in place of an asv suite."""
