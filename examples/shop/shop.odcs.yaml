apiVersion: v3.1.0
kind: DataContract
id: shop
version: 1.0.0
status: active
servers:
  - {server: local, type: local, path: "{object}.csv", format: csv}
schema:
  - name: orders
    properties:
      - {name: order_id, logicalType: integer, primaryKey: true}
      - name: status
        logicalType: string
        quality:
          - {id: known_status, metric: invalidValues, arguments: {validValues: [new, paid, shipped]}, mustBe: 0}
    quality:
      - {metric: rowCount, mustBeGreaterThan: 2, severity: warning}
