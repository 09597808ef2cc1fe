"""The displays. matplotlib is imported only when one is drawn."""
