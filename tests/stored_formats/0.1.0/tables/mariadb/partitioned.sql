CREATE TABLE `orders` (
  `id` bigint(20) DEFAULT NULL,
  `city` longtext DEFAULT NULL,
  `amount` bigint(20) DEFAULT NULL,
  `note` longtext DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO orders VALUES (1, 'New York', 10, 'naïve');
INSERT INTO orders VALUES (4, 'New York', 40, 'plain');
INSERT INTO orders VALUES (5, 'Oslo', 50, 'blå');
CREATE TABLE `orders_quarantine` (
  `id` bigint(20) DEFAULT NULL,
  `city` longtext DEFAULT NULL,
  `amount` bigint(20) DEFAULT NULL,
  `note` longtext DEFAULT NULL,
  `_row` bigint(20) DEFAULT NULL,
  `_failed` longtext DEFAULT NULL,
  `_run_id` longtext DEFAULT NULL,
  `_partition` longtext DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO orders_quarantine VALUES (2, 'New York', -20, 'café, 5 €', 1, '["amount.minimum"]', 'run-1', 'city=New%20York');
INSERT INTO orders_quarantine VALUES (3, 'New York', -30, '=1+A1', 2, '["amount.minimum"]', 'run-1', 'city=New%20York');
INSERT INTO orders_quarantine VALUES (6, 'Oslo', -60, 'grønn', 1, '["amount.minimum"]', 'other-partition-run', 'city=Oslo');
CREATE TABLE `_orders_runs` (
  `run_id` longtext DEFAULT NULL,
  `partition_label` longtext DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO _orders_runs VALUES ('run-1', 'city=New%20York');
INSERT INTO _orders_runs VALUES ('other-partition-run', 'city=Oslo');
