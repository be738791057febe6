"""A bounded soak of a served pool, with packet loss and kills. See docs/soak.md."""
