"""What a sweep found: the verdict, and the tables and figures of the PERCEP-TL paper."""
