"""The functions that Python users call. `rowgate` exports them, and loads each on first use."""
