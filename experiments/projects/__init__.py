"""Who may see and do what on a shared server, and the record of who did."""
