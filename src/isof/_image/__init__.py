"""Images: a manifest plus a payload."""
