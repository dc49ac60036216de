name: trips
description: One row per bicycle hire.
source: trips.csv
columns:
  trip_id: integer
  started: {type: datetime, required: true}
  minutes: {type: integer, required: true, minimum: 0}
primary_key: [trip_id]
