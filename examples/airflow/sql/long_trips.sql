SELECT trip_id, minutes FROM mart.trips WHERE minutes > 100
