"""Everything that is kept in Postgres: tables, migrations and queries."""
