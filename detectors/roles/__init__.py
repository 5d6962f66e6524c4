"""Who has which role: the cascade reads each post, and the thread decides."""
