name: long_trips
description: The trips that took longer than 100 minutes.
columns:
  trip_id: integer
  started: {type: datetime, required: true}
  minutes: {type: integer, required: true}
primary_key: [trip_id]
rules:
  none_shorter: minutes > 100
  one_over_1000: MAX(minutes) > 1000
