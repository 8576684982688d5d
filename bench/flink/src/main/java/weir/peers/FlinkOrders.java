package weir.peers;

import static java.util.Map.entry;
import static weir.peers.Orders.GRACE_MILLIS;
import static weir.peers.Orders.WIDTH;
import static weir.peers.Orders.WINDOW_MILLIS;

import java.nio.file.Path;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.tuple.Tuple3;
import org.apache.flink.api.java.typeutils.TupleTypeInfo;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.connector.kafka.lineage.DefaultKafkaDatasetFacet;
import org.apache.flink.connector.kafka.lineage.DefaultKafkaDatasetIdentifier;
import org.apache.flink.connector.kafka.lineage.KafkaDatasetFacet;
import org.apache.flink.connector.kafka.lineage.KafkaDatasetFacetProvider;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.KafkaSink;
import org.apache.flink.connector.kafka.sink.TransactionNamingStrategy;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.connector.kafka.source.reader.deserializer.KafkaRecordDeserializationSchema;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.api.windowing.assigners.TumblingEventTimeWindows;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.util.Collector;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.ProducerRecord;
import weir.peers.Orders.Minute;
import weir.peers.Orders.Order;

/**
 * The order statistics in Flink, exactly once, in one process.
 *
 * <p>Every stream holds tuples of a window's start, a customer and sums. A total has its
 * number of customers in the customer's place.
 */
public final class FlinkOrders {
  private static final String LOOPBACK = "127.0.0.1";
  private static final String SOCKET_BUFFER_BYTES = Integer.toString(4 << 20);
  private static final int PARALLELISM = 2;
  private static final TypeInformation<?> CUSTOMER = Orders.TEXT_KEYS ? Types.STRING : Types.LONG;
  private static final TypeInformation<?> SUMS = Types.PRIMITIVE_ARRAY(Types.LONG);
  private static final TypeInformation<Tuple3<Long, Object, long[]>> ROW =
      Types.TUPLE(Types.LONG, CUSTOMER, SUMS);
  private static final TypeInformation<Tuple3<Long, Object, long[]>> TOTAL =
      Types.TUPLE(Types.LONG, Types.LONG, SUMS);

  /**
   * The last results wait half of this on average, while each checkpoint writes all of the state.
   * So a second suits small state, and five suit a million keys in a window.
   */
  private static final long CHECKPOINT_MILLIS = Long.getLong("weir.checkpoint.ms", 1000);

  private FlinkOrders() {}

  /**
   * Takes the brokers, the source, the topics for keyed rows and for totals, and a folder for its
   * checkpoints. Prints "reading" at its first record, and runs until it is killed.
   */
  public static void main(String[] arguments) throws Exception {
    String brokers = arguments[0];
    String keyed = arguments[2];
    var environment =
        StreamExecutionEnvironment.createLocalEnvironment(PARALLELISM, settings(arguments[4]));
    var minutes = TumblingEventTimeWindows.of(Duration.ofMillis(WINDOW_MILLIS));
    // Given to the source, which then keeps a watermark for each partition.
    WatermarkStrategy<Tuple3<Long, Object, long[]>> grace =
        WatermarkStrategy.forBoundedOutOfOrderness(Duration.ofMillis(GRACE_MILLIS));
    // A reader without a partition would hold the watermark back for ever.
    int readers = Math.min(PARALLELISM, Orders.PARTITIONS);
    DataStream<Tuple3<Long, Object, long[]>> rows =
        environment
            .fromSource(source(brokers, arguments[1], keyed), grace, "orders")
            .setParallelism(readers)
            .transform("combine", ROW, new Combine(false))
            .setParallelism(readers)
            .keyBy(row -> row.f1, ((TupleTypeInfo<?>) ROW).getTypeAt(1))
            .window(minutes)
            .reduce(FlinkOrders::add);
    rows.sinkTo(sink(brokers, keyed + "-rows", new Write(keyed, false)));
    rows.transform("shares", TOTAL, new Combine(true))
        .windowAll(minutes)
        .reduce((a, b) -> add(Tuple3.of(a.f0, (Long) a.f1 + (Long) b.f1, a.f2), b))
        .sinkTo(sink(brokers, keyed + "-totals", new Write(arguments[3], true)))
        .setParallelism(1);
    environment.execute(keyed);
  }

  /** In place, which heap state allows: it copies a value that a checkpoint still needs. */
  private static Tuple3<Long, Object, long[]> add(
      Tuple3<Long, Object, long[]> row, Tuple3<Long, Object, long[]> more) {
    Orders.add(row.f2, more.f2);
    return row;
  }

  private static Configuration settings(String folder) {
    Path state = Path.of(folder).toAbsolutePath();
    return Configuration.fromMap(
        Map.ofEntries(
            entry("pipeline.object-reuse", "true"),
            // Fails rather than fall back on Kryo, which is slow.
            entry("pipeline.generic-types", "false"),
            entry("state.backend.type", "hashmap"),
            entry("execution.checkpointing.mode", "EXACTLY_ONCE"),
            entry("execution.checkpointing.interval", CHECKPOINT_MILLIS + " ms"),
            entry("execution.checkpointing.min-pause", "500 ms"),
            entry("execution.checkpointing.dir", state.resolve("checkpoints").toUri().toString()),
            entry("io.tmp.dirs", state.toString()),
            // A failure ends the run, instead of passing for slowness.
            entry("restart-strategy.type", "none"),
            entry("jobmanager.rpc.address", LOOPBACK),
            entry("jobmanager.bind-host", LOOPBACK),
            entry("taskmanager.host", LOOPBACK),
            entry("taskmanager.bind-host", LOOPBACK),
            entry("rest.address", LOOPBACK),
            entry("rest.bind-address", LOOPBACK),
            entry("rest.bind-port", "0")));
  }

  private static KafkaSource<Tuple3<Long, Object, long[]>> source(
      String brokers, String topic, String group) {
    return KafkaSource.<Tuple3<Long, Object, long[]>>builder()
        .setBootstrapServers(brokers)
        .setTopics(topic)
        .setGroupId(group)
        .setStartingOffsets(OffsetsInitializer.earliest())
        .setDeserializer(new Read())
        .setProperty("isolation.level", "read_committed")
        .setProperty("max.poll.records", "20000")
        .setProperty("receive.buffer.bytes", SOCKET_BUFFER_BYTES)
        // Or every one of the client's metrics is mirrored in Flink's.
        .setProperty("register.consumer.metrics", "false")
        .build();
  }

  private static KafkaSink<Tuple3<Long, Object, long[]>> sink(
      String brokers, String transactions, Write write) {
    return KafkaSink.<Tuple3<Long, Object, long[]>>builder()
        .setBootstrapServers(brokers)
        .setRecordSerializer(write)
        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
        .setTransactionalIdPrefix(transactions)
        // Reuses a few ids, where the default makes a new one at every checkpoint.
        .setTransactionNamingStrategy(TransactionNamingStrategy.POOLING)
        // The connector's default of an hour is more than a broker allows.
        .setProperty("transaction.timeout.ms", "600000")
        .setProperty("batch.size", "524288")
        .setProperty("linger.ms", "20")
        .setProperty("send.buffer.bytes", SOCKET_BUFFER_BYTES)
        .setProperty("register.producer.metrics", "false")
        .build();
  }

  private static final class Read
      implements KafkaRecordDeserializationSchema<Tuple3<Long, Object, long[]>> {
    private static final long serialVersionUID = 1;

    @Override
    public void deserialize(
        ConsumerRecord<byte[], byte[]> record, Collector<Tuple3<Long, Object, long[]>> out) {
      Orders.announce();
      Order order = Orders.parse(record.value());
      if (order != null) {
        out.collect(Tuple3.of(Orders.windowOf(record.timestamp()), order.customer(), order.sums()));
      }
    }

    @Override
    public TypeInformation<Tuple3<Long, Object, long[]>> getProducedType() {
      return ROW;
    }
  }

  /**
   * Adds up before a shuffle, as Flink SQL's two-phase aggregation does, so that fewer tuples are
   * serialized and looked up in keyed state. It is emptied before every checkpoint, and so has no
   * state of its own, and before a watermark that closes a window, so that it makes nothing late.
   */
  private static final class Combine extends AbstractStreamOperator<Tuple3<Long, Object, long[]>>
      implements OneInputStreamOperator<
          Tuple3<Long, Object, long[]>, Tuple3<Long, Object, long[]>> {
    private static final long serialVersionUID = 1;
    private static final int MOST_HELD = 16_384;

    /** Below this many tuples for each key, adding up costs more than it saves. */
    private static final int WORTHWHILE = 4;

    private static final int PASSED_BEFORE_RETRY = 500_000;

    private final boolean totals;
    private transient Map<Key, long[]> held;
    private transient long firstOpen;
    private transient long taken;
    private transient int toPass;

    private record Key(long start, Object customer) {}

    Combine(boolean totals) {
      this.totals = totals;
    }

    @Override
    public void open() {
      held = new HashMap<>();
    }

    @Override
    public void processElement(StreamRecord<Tuple3<Long, Object, long[]>> record) {
      if (toPass > 0) {
        toPass--;
        output.collect(record);
        return;
      }
      taken++;
      Tuple3<Long, Object, long[]> row = record.getValue();
      // A total's sums are followed by its number of customers.
      long[] sums =
          held.computeIfAbsent(
              new Key(row.f0, totals ? null : row.f1), key -> new long[WIDTH + (totals ? 1 : 0)]);
      Orders.add(sums, row.f2);
      if (totals) {
        sums[WIDTH]++;
      }
      if (held.size() >= MOST_HELD) {
        flush();
      }
    }

    @Override
    public void processWatermark(Watermark watermark) throws Exception {
      long start = Orders.windowOf(watermark.getTimestamp() + 1);
      if (start != firstOpen) {
        firstOpen = start;
        flush();
      }
      super.processWatermark(watermark);
    }

    @Override
    public void prepareSnapshotPreBarrier(long checkpoint) {
      flush();
    }

    private void flush() {
      held.forEach(
          (key, sums) -> {
            Object second = totals ? sums[WIDTH] : key.customer();
            output.collect(new StreamRecord<>(Tuple3.of(key.start(), second, sums), key.start()));
          });
      // A few keys say little: they may be the first since the last flush.
      if (!totals && held.size() > MOST_HELD / 4 && taken < WORTHWHILE * held.size()) {
        toPass = PASSED_BEFORE_RETRY;
      }
      taken = 0;
      held.clear();
    }
  }

  private static final class Write
      implements KafkaRecordSerializationSchema<Tuple3<Long, Object, long[]>>,
          KafkaDatasetFacetProvider {
    private static final long serialVersionUID = 1;

    private final String topic;
    private final boolean totals;
    private transient Minute minute;

    Write(String topic, boolean totals) {
      this.topic = topic;
      this.totals = totals;
    }

    /** A sink that pools its transactional ids has to know its topic. */
    @Override
    public Optional<KafkaDatasetFacet> getKafkaDatasetFacet() {
      var topics = DefaultKafkaDatasetIdentifier.ofTopics(List.of(topic));
      return Optional.of(new DefaultKafkaDatasetFacet(topics));
    }

    @Override
    public ProducerRecord<byte[], byte[]> serialize(
        Tuple3<Long, Object, long[]> row, KafkaSinkContext context, Long timestamp) {
      if (minute == null || minute.start() != row.f0) {
        minute = new Minute(row.f0);
      }
      return totals
          ? new ProducerRecord<>(topic, 0, minute.totalKey(), minute.total(row.f2, (Long) row.f1))
          : new ProducerRecord<>(topic, 0, minute.rowKey(row.f1), minute.row(row.f1, row.f2));
    }
  }
}
