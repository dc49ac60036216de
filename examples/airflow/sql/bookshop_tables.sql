-- What bookshop.py reads and writes, with made-up sales for 8 March 2026.
CREATE SCHEMA mart;
CREATE SCHEMA analytics;
CREATE SCHEMA finance;

CREATE TABLE mart.daily_genre_sales (sale_date date, genre text, gross numeric(12, 2));
INSERT INTO mart.daily_genre_sales SELECT '2026-03-08', 'genre ' || n, n * 10.5 FROM generate_series(1, 6) AS n;

CREATE TABLE analytics.fct_sales (order_id integer, gross_amount numeric);
INSERT INTO analytics.fct_sales SELECT n, n * 0.5 FROM generate_series(0, 99) AS n;

CREATE TABLE finance.daily_sales (sale_date date, gross numeric);
