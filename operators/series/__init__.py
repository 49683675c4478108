"""One series: its clock, what kind of quantity it is, and what it learns."""
