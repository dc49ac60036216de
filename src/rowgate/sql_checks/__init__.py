"""Checks written in a database's own SQL, with the meanings that Airflow's check operators give them."""
