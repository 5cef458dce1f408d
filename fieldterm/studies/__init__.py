"""Long builds that boxes declare: their attempts, their history, and waiting for them."""
