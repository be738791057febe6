"""The measurements. Each takes a network and the settings, and returns its lines of the table."""
