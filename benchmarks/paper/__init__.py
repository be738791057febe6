"""The ISOF paper's evaluation, rerun without its hardware."""
