"""What a sweep found: the verdict, and the tables and figures of PERCEP-TL and HumanGuideNet."""
