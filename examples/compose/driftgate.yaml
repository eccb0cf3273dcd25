# The defaults are the addresses inside the compose network.
kafka:
  brokers: ["${KAFKA_BROKER:kafka:9092}"]
registry:
  url: "${REGISTRY_URL:http://registry:8080/apis/ccompat/v7}"
http: "${HTTP_ADDRESS:0.0.0.0:9464}"

pipelines:
  - name: shop
    topic_pattern: 'shop\..+\..+' # PREFIX.SCHEMA.TABLE
    schema_drift_mode: pause
    sink:
      type: postgres
      dsn: "${WAREHOUSE_DSN}"
    source: {type: postgres, dsn: "${SOURCE_DSN}"}
