# Any value may use ${VAR}, ${VAR:default} or ${file:PATH}. Paths start from this file's folder.
# For completion in an editor, run `driftgate init --schema > driftgate.schema.json`.
# yaml-language-server: $schema=driftgate.schema.json

kafka:
  brokers: ["localhost:9092"]
  # tls: true                        # or {ca_file: ca.pem, cert_file: client.pem, key_file: client.key}
  # sasl: {mechanism: scram-sha-512, username: driftgate, password: "${KAFKA_PASSWORD}"}

registry:
  url: http://localhost:8081
  # auth: {username: driftgate, password: "${REGISTRY_PASSWORD}"}

# http: 127.0.0.1:9464               # health checks and status; or off
# alerts: [{type: slack, url: "${SLACK_WEBHOOK_URL}"}]

pipelines:
  - name: shop                       # also its consumer group
    topic_pattern: 'shop\.public\..*'  # matches whole names; or topics: [shop.public.orders]
    sink: {type: duckdb, path: warehouse.duckdb}
    # sink: {type: postgres, dsn: "${WAREHOUSE_DSN}"}
    # sink: {type: iceberg, path: lake}  # or catalog: URL, for a REST catalog
    # sink: {type: snowflake, account: myorg-myaccount, user: driftgate, database: raw, private_key: "${file:rsa_key.p8}"}
    # sink: {type: bigquery, project: my-project, location: EU}
    # flush_interval: 5m             # the default for those two, which bill by work
    # source: {type: postgres, dsn: "${SOURCE_DSN}"}  # read only, for `driftgate verify`; or mysql
    # verify: {every: 24h, repair: true}

    # pause applies added columns and wider types, and waits for you at any other change.
    # The other modes are ignore, fail, automate, merge, replace, permissive and strict.
    schema_drift_mode: pause
    # rules: {column_dropped: keep}  # change one cell of the mode
    # pause_scope: table             # stop only the table that drifted
    # exclude_columns: {public.customers: [password_hash]}
    # mask_columns: {public.customers: [email]}
    # mask_key: "${MASK_KEY}"
    # tables:
    #   public.payments: {schema_drift_mode: strict}
    #   public.customers: {write_mode: soft_delete, renames: {city: town}}
