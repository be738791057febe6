"""A leased slot as a host program sees it."""
