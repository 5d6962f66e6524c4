"""Training from corpora, evaluation, and the papers' tables. Serving code never imports it."""
