"""What report.html says of a result."""
