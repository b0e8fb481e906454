"""What the monitor and `status` show, as plain values, and how those stay current."""
