"""What a destination already holds: its outputs, their receipts, and hashes of their lines."""
