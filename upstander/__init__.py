"""The shared vocabulary: posts, roles, incidents, settings and the home folder."""
