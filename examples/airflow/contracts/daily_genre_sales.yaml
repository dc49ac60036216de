description: What each genre sold on each day.
columns:
  sale_date: date
  genre: string
  gross: number
primary_key: [sale_date, genre]
rules:
  six_genres: COUNT(*) = 6
  each_sold_something: MIN(gross) > 0
  sales_are_sound:
    query: >
      SELECT order_id, gross_amount FROM analytics.fct_sales
      WHERE order_id IS NULL OR gross_amount IS NULL OR gross_amount < 0
    no_rows: true
