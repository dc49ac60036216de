description: One row for each order.
columns:
  order_id: {type: integer, description: The shop's order number.}
  customer_id: {type: integer, required: true, minimum: 1, tags: {owner: sales}}
  email: {type: string, required: true, pattern: '[^@ ]+@[^@ ]+', sensitive: true}
  sku: {type: string, required: true, pattern: 'SKU-\d{6}', description: What was ordered.}
  status: {type: string, required: true, enum: [new, paid, shipped]}
  country: {type: string, required: {tolerance: 1%}, max_length: 2}
  quantity: {type: integer, required: true, minimum: 1, maximum: {value: 100, on_fail: warn}}
  unit_price: {type: number, required: true, exclusive_minimum: 0, tags: {unit: EUR}}
  discount: {type: number, minimum: 0, maximum: 1, description: A share of the price.}
  gift: boolean
  order_date: {type: date, required: true}
  ship_date: date
  note: {type: string, max_length: 200}
primary_key: [order_id]
max_quarantined: 10%
rules:
  ships_after_order: ship_date >= order_date
