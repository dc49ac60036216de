"""Local data as a Pydantic model validates it."""
