"""What the commands do: from a table to a trained run folder, and from one to predictions."""
