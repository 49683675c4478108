"""The library's clusterers, which tell the chain what they do through its journal."""
