"""How few notifications a problem makes, and what gathering costs."""
