"""The typed expression tree that constraints and rules lower to, and that engines translate."""
