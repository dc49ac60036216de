DELETE FROM finance.daily_sales WHERE sale_date = '{{ ds }}';
INSERT INTO finance.daily_sales
SELECT sale_date, SUM(gross) FROM mart.daily_genre_sales WHERE sale_date = '{{ ds }}' GROUP BY sale_date;
