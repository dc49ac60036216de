columns:
  trip_id: integer
  minutes: {type: integer, required: true}
primary_key: [trip_id]
rules:
  none_shorter: minutes > 100
  some_over_1000: MAX(minutes) > 1000
