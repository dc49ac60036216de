CREATE TABLE _orders_runs(run_id VARCHAR, partition_label VARCHAR);
INSERT INTO _orders_runs VALUES ('run-1', '');
CREATE TABLE orders(id BIGINT, city VARCHAR, amount BIGINT, note VARCHAR);
INSERT INTO orders VALUES (1, 'New York', 10, 'naïve');
INSERT INTO orders VALUES (4, 'New York', 40, 'plain');
CREATE TABLE orders_quarantine(id VARCHAR, city VARCHAR, amount VARCHAR, note VARCHAR, _row BIGINT, _failed VARCHAR, _run_id VARCHAR, _extra_cells VARCHAR);
INSERT INTO orders_quarantine VALUES ('2', 'New York', '-20', 'café, 5 €', 3, '["amount.minimum"]', 'run-1', NULL);
INSERT INTO orders_quarantine VALUES ('3', 'New York', '-30', '=1+A1', 4, '["amount.minimum"]', 'run-1', NULL);
