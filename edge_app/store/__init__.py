"""What the device keeps: SQLite and images."""
