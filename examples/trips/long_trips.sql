SELECT trip_id, started, minutes FROM trips WHERE minutes > 100
