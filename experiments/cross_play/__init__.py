"""Every agent against every peer set, and how near each comes to a best response."""
