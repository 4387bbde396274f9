"""What lets processes on several hosts act as one: stored files, locks, and patience with a database that restarts."""
