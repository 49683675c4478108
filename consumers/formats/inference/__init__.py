"""From a sample of rows, what each name is for."""
