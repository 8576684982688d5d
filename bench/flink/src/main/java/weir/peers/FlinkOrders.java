package weir.peers;

import static java.util.Map.entry;
import static weir.peers.Orders.GRACE_MILLIS;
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
import org.apache.flink.api.java.tuple.Tuple4;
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
 * <p>Every stream holds tuples of a window's start, a customer, orders and cents. A total has its
 * number of customers in the customer's place.
 */
public final class FlinkOrders {
  private static final String LOOPBACK = "127.0.0.1";
  private static final String SOCKET_BUFFER_BYTES = Integer.toString(4 << 20);
  private static final TypeInformation<Tuple4<Long, Long, Long, Long>> SUMS =
      Types.TUPLE(Types.LONG, Types.LONG, Types.LONG, Types.LONG);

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
    var environment = StreamExecutionEnvironment.createLocalEnvironment(2, settings(arguments[4]));
    var minutes = TumblingEventTimeWindows.of(Duration.ofMillis(WINDOW_MILLIS));
    // Given to the source, which then keeps a watermark for each partition.
    WatermarkStrategy<Tuple4<Long, Long, Long, Long>> grace =
        WatermarkStrategy.forBoundedOutOfOrderness(Duration.ofMillis(GRACE_MILLIS));
    DataStream<Tuple4<Long, Long, Long, Long>> rows =
        environment
            .fromSource(source(brokers, arguments[1], keyed), grace, "orders")
            .transform("combine", SUMS, new Combine(false))
            .keyBy(row -> row.f1, Types.LONG)
            .window(minutes)
            .reduce((a, b) -> Tuple4.of(a.f0, a.f1, a.f2 + b.f2, a.f3 + b.f3));
    rows.sinkTo(sink(brokers, keyed + "-rows", new Write(keyed, false)));
    rows.transform("shares", SUMS, new Combine(true))
        .windowAll(minutes)
        .reduce((a, b) -> Tuple4.of(a.f0, a.f1 + b.f1, a.f2 + b.f2, a.f3 + b.f3))
        .sinkTo(sink(brokers, keyed + "-totals", new Write(arguments[3], true)))
        .setParallelism(1);
    environment.execute(keyed);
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

  private static KafkaSource<Tuple4<Long, Long, Long, Long>> source(
      String brokers, String topic, String group) {
    return KafkaSource.<Tuple4<Long, Long, Long, Long>>builder()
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

  private static KafkaSink<Tuple4<Long, Long, Long, Long>> sink(
      String brokers, String transactions, Write write) {
    return KafkaSink.<Tuple4<Long, Long, Long, Long>>builder()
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
      implements KafkaRecordDeserializationSchema<Tuple4<Long, Long, Long, Long>> {
    private static final long serialVersionUID = 1;

    @Override
    public void deserialize(
        ConsumerRecord<byte[], byte[]> record, Collector<Tuple4<Long, Long, Long, Long>> out) {
      Orders.announce();
      Order order = Orders.parse(record.value());
      long start = Orders.windowOf(record.timestamp());
      out.collect(Tuple4.of(start, order.customer(), 1L, order.cents()));
    }

    @Override
    public TypeInformation<Tuple4<Long, Long, Long, Long>> getProducedType() {
      return SUMS;
    }
  }

  /**
   * Adds up before a shuffle, as Flink SQL's two-phase aggregation does, so that fewer tuples are
   * serialized and looked up in keyed state. It is emptied before every checkpoint, and so has no
   * state of its own, and before a watermark that closes a window, so that it makes nothing late.
   */
  private static final class Combine extends AbstractStreamOperator<Tuple4<Long, Long, Long, Long>>
      implements OneInputStreamOperator<
          Tuple4<Long, Long, Long, Long>, Tuple4<Long, Long, Long, Long>> {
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

    private record Key(long start, long customer) {}

    Combine(boolean totals) {
      this.totals = totals;
    }

    @Override
    public void open() {
      held = new HashMap<>();
    }

    @Override
    public void processElement(StreamRecord<Tuple4<Long, Long, Long, Long>> record) {
      if (toPass > 0) {
        toPass--;
        output.collect(record);
        return;
      }
      taken++;
      Tuple4<Long, Long, Long, Long> row = record.getValue();
      long[] sums = held.computeIfAbsent(new Key(row.f0, totals ? 0 : row.f1), key -> new long[3]);
      sums[0]++;
      sums[1] += row.f2;
      sums[2] += row.f3;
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
            var row = Tuple4.of(key.start(), totals ? sums[0] : key.customer(), sums[1], sums[2]);
            output.collect(new StreamRecord<>(row, key.start()));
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
      implements KafkaRecordSerializationSchema<Tuple4<Long, Long, Long, Long>>,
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
        Tuple4<Long, Long, Long, Long> row, KafkaSinkContext context, Long timestamp) {
      if (minute == null || minute.start() != row.f0) {
        minute = new Minute(row.f0);
      }
      return totals
          ? new ProducerRecord<>(topic, 0, minute.totalKey(), minute.total(row.f2, row.f3, row.f1))
          : new ProducerRecord<>(
              topic, 0, minute.rowKey(row.f1), minute.row(row.f1, row.f2, row.f3));
    }
  }
}
