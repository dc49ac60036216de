"""The forms that a report is shown in."""
