# ferrule try examples/confluent/connection.yaml examples/confluent/records.jsonl
---
kind: connection
metadata:
  name: events-to-cloud
spec_version: v2
spec:
  connector: confluent-cloud
  type: sink
  stream_mappings:
    - stream_name: events
      external_resource_specifier:
        topic: cloud-events
  execution:
    active: true
    task_count: 1
    task_size: S
  properties:
    cluster.id: lkc-12345
    cluster.api.endpoint: https://cluster.example.invalid:443
    cluster.api.key: EXAMPLEKEY
    cluster.api.secret: cloud-api-secret
    key.format: json
    value.format: json
    # EXCEPT_KEY leaves the key's columns out of the value.
    value.fields-include: ALL
---
kind: stream
metadata:
  name: events
spec_version: v1
spec:
  type: APPEND
  schema_v2:
    fields:
      - kind: physical
        name: key
        type: STRING NOT NULL
      - kind: physical
        name: field1
        type: STRING
      - kind: physical
        name: field2
        type: STRING
    constraints:
      partition_key:
        - key
---
kind: secret
metadata:
  name: cloud-api-secret
spec_version: v1
spec:
  # For a real secret, use value_file or value_env_var.
  value_literal: not-a-real-secret
