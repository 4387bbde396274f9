"""Jobs that freeze datasets and train on them, and what those leave behind. No torch."""
