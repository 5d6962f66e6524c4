"""What a post says, in the form that the models read."""
