CREATE TABLE `orders` (
  `id` bigint(20) DEFAULT NULL,
  `city` longtext DEFAULT NULL,
  `amount` bigint(20) DEFAULT NULL,
  `note` longtext DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO orders VALUES (1, 'New York', 10, 'naïve');
INSERT INTO orders VALUES (4, 'New York', 40, 'plain');
CREATE TABLE `orders_quarantine` (
  `id` longtext DEFAULT NULL,
  `city` longtext DEFAULT NULL,
  `amount` longtext DEFAULT NULL,
  `note` longtext DEFAULT NULL,
  `_row` bigint(20) DEFAULT NULL,
  `_failed` longtext DEFAULT NULL,
  `_run_id` longtext DEFAULT NULL,
  `_extra_cells` longtext DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO orders_quarantine VALUES ('2', 'New York', '-20', 'café, 5 €', 3, '["amount.minimum"]', 'run-1', NULL);
INSERT INTO orders_quarantine VALUES ('3', 'New York', '-30', '=1+A1', 4, '["amount.minimum"]', 'run-1', NULL);
CREATE TABLE `_orders_runs` (
  `run_id` longtext DEFAULT NULL,
  `partition_label` longtext DEFAULT NULL
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_general_ci;
INSERT INTO _orders_runs VALUES ('run-1', '');
