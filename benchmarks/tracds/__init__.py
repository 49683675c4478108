"""TRACDS against its authors' figures, and what each extension gains."""
