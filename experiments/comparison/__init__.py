"""Methods side by side, for studies and cross-plays: their standings, and a page of them."""
