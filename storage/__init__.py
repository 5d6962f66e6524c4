"""Tables, migrations, queries and the local PostgreSQL."""
