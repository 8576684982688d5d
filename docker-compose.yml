# The order scenario on Kafka and MySQL, for this machine alone:
#   docker compose up --detach --wait
# Then open http://127.0.0.1:8082/ui/.
name: weir

services:
  weir:
    build: .
    command: [demo, --brokers, "kafka:19092"]
    ports:
      - "127.0.0.1:8082:8082"
    environment:
      WEIR_DATABASE: mysql://weir:${MYSQL_PASSWORD:-weir}@mysql/weir
      # Its port is published on loopback only. Put WEIR_TOKEN in this one's place before you widen that.
      WEIR_ANONYMOUS: admin
    depends_on:
      kafka:
        condition: service_healthy
      mysql:
        condition: service_healthy
    restart: unless-stopped
    stop_grace_period: 30s

  kafka:
    image: apache/kafka:4.1.0
    ports:
      - "127.0.0.1:9092:9092"
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      # A client is told the address of the listener that it came in on, and the host's differs from a container's.
      KAFKA_LISTENERS: HOST://:9092,CONTAINERS://:19092,CONTROLLER://127.0.0.1:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,CONTAINERS://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,CONTAINERS:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: CONTAINERS
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@127.0.0.1:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes:
      - kafka:/var/lib/kafka/data
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server 127.0.0.1:9092 --list
      interval: 10s
      timeout: 10s
      retries: 12
    restart: unless-stopped

  mysql:
    image: mysql:8.4
    ports:
      # Not 3306, which a MySQL on the host may have.
      - "127.0.0.1:3307:3306"
    environment:
      MYSQL_DATABASE: weir
      MYSQL_USER: weir
      MYSQL_PASSWORD: ${MYSQL_PASSWORD:-weir}
      MYSQL_RANDOM_ROOT_PASSWORD: "yes"
    volumes:
      - mysql:/var/lib/mysql
    healthcheck:
      # Over TCP: while it sets itself up, the server answers on its socket only.
      test: mysqladmin ping --host 127.0.0.1
      interval: 5s
      retries: 36
    restart: unless-stopped

volumes:
  kafka:
  mysql:
