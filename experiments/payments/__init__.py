"""What people are owed and have been paid, and recruiting through Prolific's API."""
