"""The records that all services share. SQL is the truth: everything else can be rebuilt from it."""
