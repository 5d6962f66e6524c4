"""What moderators read and do: the queue, incidents, decisions and corrections."""
