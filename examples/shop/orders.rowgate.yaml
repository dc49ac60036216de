name: orders
source: orders.csv
columns:
  order_id: integer
  customer_id: {type: integer, required: true}
  status: {type: string, required: true, enum: [new, paid, shipped]}
  amount: {type: "decimal(10,2)", minimum: 0, maximum: {value: 1000, on_fail: warn}}
  order_date: {type: date, required: true}
  ship_date: date
primary_key: [order_id]
foreign_keys:
  - {columns: [customer_id], references: {table: customers}}
rules:
  ships_after_order: ship_date >= order_date
  shipped_has_date: {expect: ship_date IS NOT NULL, where: status = 'shipped'}
  few_per_day: {expect: COUNT(*) <= 20, group_by: [customer_id, order_date]}
