"""The console's pages, and what they are drawn with."""
