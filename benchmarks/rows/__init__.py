"""The measurements. Each takes a link and the settings, and returns its lines of the table."""
