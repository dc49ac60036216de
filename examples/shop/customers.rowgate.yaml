name: customers
source: customers.csv
columns:
  customer_id: integer
  email: {type: string, required: true, unique: true, format: email, sensitive: true}
  country: {type: string, enum: [DE, GB, NO]}
primary_key: [customer_id]
