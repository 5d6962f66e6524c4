"""Sources that keep giving posts: Bluesky, Mastodon, and files that grow."""
