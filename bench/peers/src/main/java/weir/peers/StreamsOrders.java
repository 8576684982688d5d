package weir.peers;

import static java.util.Map.entry;
import static weir.peers.Orders.GRACE_MILLIS;
import static weir.peers.Orders.PARTITIONS;
import static weir.peers.Orders.WIDTH;
import static weir.peers.Orders.WINDOW_MILLIS;

import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import org.apache.kafka.common.serialization.Serde;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.Topology;
import org.apache.kafka.streams.errors.StreamsUncaughtExceptionHandler.StreamThreadExceptionResponse;
import org.apache.kafka.streams.kstream.KStream;
import org.apache.kafka.streams.kstream.Repartitioned;
import org.apache.kafka.streams.processor.api.Processor;
import org.apache.kafka.streams.processor.api.ProcessorContext;
import org.apache.kafka.streams.processor.api.Record;
import org.apache.kafka.streams.state.KeyValueStore;
import org.apache.kafka.streams.state.Stores;
import org.apache.kafka.streams.state.WindowStore;
import weir.peers.Orders.Minute;
import weir.peers.Orders.Order;

/**
 * The order statistics in Kafka Streams, exactly once.
 *
 * <p>Stream time is each task's own, so a second windowed aggregation would drop as late the rows
 * of every partition but the one furthest ahead. Instead each task reports its share of a window
 * and how far it has closed, and a total is published when all tasks are past it. That takes the
 * Processor API, which also saves the DSL's suppression buffer and its second changelog.
 */
public final class StreamsOrders {
  private static final int SOCKET_BUFFER_BYTES = 4 << 20;
  private static final String ROWS = "rows";
  private static final String SUMS = "sums";
  private static final String PROGRESS = "progress";

  /** The key of a report that has one window's share: its sums, customers and start. */
  private static final byte[] SHARE = {0};

  /** The key of a report that has a partition, and the first window that is still open in it. */
  private static final byte[] CLOSED = {1};

  private StreamsOrders() {}

  /**
   * Takes the brokers, the source, the topics for keyed rows and for totals, and a folder for its
   * state. Prints "reading" at its first record, and runs until it is killed.
   */
  public static void main(String[] arguments) {
    String keyed = arguments[2];
    Map<String, Object> settings =
        Map.ofEntries(
            entry("bootstrap.servers", arguments[0]),
            entry("application.id", keyed),
            entry("state.dir", arguments[4]),
            entry("processing.guarantee", "exactly_once_v2"),
            entry("default.key.serde", Serdes.ByteArraySerde.class),
            entry("default.value.serde", Serdes.ByteArraySerde.class),
            entry("num.stream.threads", 2),
            entry("statestore.cache.max.bytes", 512L << 20),
            // A total waits for two commits: that of its shares, and its own.
            entry("commit.interval.ms", 1000),
            entry("max.poll.records", 20_000),
            // Above a poll's size, so that no partition is paused.
            entry("buffered.records.per.partition", 100_000),
            // A fetch of the reports alone, which are few, must not hold up the next of orders.
            entry("fetch.max.wait.ms", 50),
            entry("receive.buffer.bytes", SOCKET_BUFFER_BYTES),
            entry("send.buffer.bytes", SOCKET_BUFFER_BYTES),
            // So that the first thread soon learns that the second has joined.
            entry("main.consumer.heartbeat.interval.ms", 200),
            entry("producer.batch.size", 524_288),
            entry("producer.linger.ms", 20),
            // Closing a million rows on busy cores can outlast the default of ten seconds.
            entry("producer.transaction.timeout.ms", 60_000));
    Topology topology = topology(arguments[1], keyed, arguments[3]);
    var streams = new KafkaStreams(topology, new StreamsConfig(settings));
    streams.setStateListener(
        (state, before) -> {
          if (state == KafkaStreams.State.ERROR) {
            System.exit(1);
          }
        });
    streams.setUncaughtExceptionHandler(
        error -> {
          // There is no logger on the class path to say why.
          error.printStackTrace();
          return StreamThreadExceptionResponse.SHUTDOWN_CLIENT;
        });
    streams.start();
  }

  private static Topology topology(String source, String keyed, String totals) {
    Duration window = Duration.ofMillis(WINDOW_MILLIS);
    var rows = Stores.inMemoryWindowStore(ROWS, window.plusMillis(GRACE_MILLIS), window, false);
    Serde<?> customers = Orders.TEXT_KEYS ? Serdes.String() : Serdes.Long();
    var builder = new StreamsBuilder();
    builder.addStateStore(
        Stores.windowStoreBuilder(rows, customers, Serdes.ByteArray())
            .withCachingEnabled()
            // Retention goes by the records' timestamps, and a backlog's are old.
            .withLoggingEnabled(Map.of("retention.ms", "-1")));
    builder.addStateStore(
        Stores.keyValueStoreBuilder(
                Stores.inMemoryKeyValueStore(SUMS), Serdes.Long(), Serdes.ByteArray())
            .withCachingEnabled());
    builder.addStateStore(
        Stores.keyValueStoreBuilder(
                Stores.inMemoryKeyValueStore(PROGRESS), Serdes.Long(), Serdes.Long())
            .withCachingEnabled());
    KStream<byte[], byte[]> closed =
        builder.<byte[], byte[]>stream(source).process(Rows::new, ROWS);
    closed.filter((key, value) -> key != SHARE && key != CLOSED).to(keyed);
    closed
        .filter((key, value) -> key == SHARE || key == CLOSED)
        .repartition(Repartitioned.<byte[], byte[]>as("reports").withNumberOfPartitions(1))
        .process(Totals::new, SUMS, PROGRESS)
        .to(totals);
    return builder.build();
  }

  private static byte[] pack(long... numbers) {
    var bytes = ByteBuffer.allocate(Long.BYTES * numbers.length);
    for (long number : numbers) {
      bytes.putLong(number);
    }
    return bytes.array();
  }

  private static long[] unpack(byte[] bytes) {
    long[] numbers = new long[bytes.length / Long.BYTES];
    ByteBuffer.wrap(bytes).asLongBuffer().get(numbers);
    return numbers;
  }

  /**
   * Counts one partition, which has all the orders of its customers. The store is written for every
   * order but read only at a start: a hash map is faster to look in, and to go through at a close.
   */
  private static final class Rows implements Processor<byte[], byte[], byte[], byte[]> {
    /** The sums, and then {@link #firstOpen} when they were written, by window and customer. */
    private final TreeMap<Long, Map<Object, long[]>> open = new TreeMap<>();

    private long firstOpen = Long.MIN_VALUE;
    private ProcessorContext<byte[], byte[]> context;
    private WindowStore<Object, byte[]> store;

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
      this.context = context;
      store = context.getStateStore(ROWS);
      try (var stored = store.all()) {
        stored.forEachRemaining(
            row -> {
              long[] sums = unpack(row.value);
              rowsOf(row.key.window().start()).put(row.key.key(), sums);
              firstOpen = Math.max(firstOpen, sums[WIDTH]);
            });
      }
      // The store keeps a window for a while after it was published.
      open.headMap(firstOpen).clear();
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
      Orders.announce();
      long time = record.timestamp();
      long oldest = Orders.windowOf(time - GRACE_MILLIS);
      if (oldest > firstOpen) {
        firstOpen = oldest;
        // Not the order's time, or the results of an old backlog would be past their retention.
        publish(context.currentSystemTimeMs());
      }
      long start = Orders.windowOf(time);
      Order order = start >= firstOpen ? Orders.parse(record.value()) : null;
      if (order != null) {
        long[] sums = rowsOf(start).computeIfAbsent(order.customer(), key -> new long[WIDTH + 1]);
        Orders.add(sums, order.sums());
        sums[WIDTH] = firstOpen;
        store.put(order.customer(), pack(sums), start);
      }
    }

    private Map<Object, long[]> rowsOf(long start) {
      return open.computeIfAbsent(start, absent -> new HashMap<>());
    }

    private void publish(long time) {
      while (!open.isEmpty() && open.firstKey() < firstOpen) {
        var minute = new Minute(open.firstKey());
        Map<Object, long[]> rows = open.remove(minute.start());
        long[] share = new long[WIDTH + 2];
        for (Map.Entry<Object, long[]> row : rows.entrySet()) {
          Object customer = row.getKey();
          Orders.add(share, row.getValue());
          context.forward(
              new Record<>(minute.rowKey(customer), minute.row(customer, row.getValue()), time));
        }
        share[WIDTH] = rows.size();
        share[WIDTH + 1] = minute.start();
        context.forward(new Record<>(SHARE, pack(share), time));
      }
      context.forward(new Record<>(CLOSED, pack(context.taskId().partition(), firstOpen), time));
    }
  }

  /** Adds up the partitions' shares. No customer is in two of them, so their counts add too. */
  private static final class Totals implements Processor<byte[], byte[], byte[], byte[]> {
    private ProcessorContext<byte[], byte[]> context;
    private KeyValueStore<Long, byte[]> sums;
    private KeyValueStore<Long, Long> progress;

    /** What {@link #progress} holds, since every report takes a look at all partitions. */
    private final long[] reached = new long[PARTITIONS];

    @Override
    public void init(ProcessorContext<byte[], byte[]> context) {
      this.context = context;
      sums = context.getStateStore(SUMS);
      progress = context.getStateStore(PROGRESS);
      try (var stored = progress.all()) {
        stored.forEachRemaining(partition -> reached[partition.key.intValue()] = partition.value);
      }
    }

    @Override
    public void process(Record<byte[], byte[]> record) {
      long[] report = unpack(record.value());
      if (record.key()[0] == SHARE[0]) {
        long start = report[WIDTH + 1];
        byte[] stored = sums.get(start);
        long[] sum = stored == null ? new long[WIDTH + 1] : unpack(stored);
        Orders.add(sum, report);
        sum[WIDTH] += report[WIDTH];
        sums.put(start, pack(sum));
        return;
      }
      long before = firstOpen();
      progress.put(report[0], report[1]);
      reached[(int) report[0]] = report[1];
      long after = firstOpen();
      if (after > before) {
        publish(before, after, record.timestamp());
      }
    }

    /** Of the partition that is furthest behind. */
    private long firstOpen() {
      return Arrays.stream(reached).min().orElseThrow();
    }

    private void publish(long from, long until, long time) {
      try (var closed = sums.range(from, until - 1)) {
        closed.forEachRemaining(
            window -> {
              var minute = new Minute(window.key);
              long[] sum = unpack(window.value);
              context.forward(new Record<>(minute.totalKey(), minute.total(sum, sum[WIDTH]), time));
              sums.delete(window.key);
            });
      }
    }
  }
}
