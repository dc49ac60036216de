SELECT COUNT(*) FROM mart.long_trips WHERE minutes <= 100
