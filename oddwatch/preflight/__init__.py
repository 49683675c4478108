"""`oddwatch check` and `oddwatch init`: what a worker would make of a set-up."""
