package weir.peers;

import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** A transactional copy of a topic with Kafka's own clients, at their best known settings. */
public final class Copy {
  private static final int RECORDS_PER_COMMIT = 500_000;
  private static final int SOCKET_BUFFER_BYTES = 4 << 20;

  private Copy() {}

  /** Takes the brokers, source and target. Prints the seconds from the first record to the end. */
  public static void main(String[] arguments) {
    String brokers = arguments[0];
    String source = arguments[1];
    String target = arguments[2];
    Map<String, Object> reading =
        Map.of(
            "bootstrap.servers", brokers,
            "group.id", target,
            "enable.auto.commit", false,
            "auto.offset.reset", "earliest",
            "isolation.level", "read_committed",
            "max.poll.records", 20_000,
            "receive.buffer.bytes", SOCKET_BUFFER_BYTES);
    Map<String, Object> writing =
        Map.of(
            "bootstrap.servers", brokers,
            "transactional.id", target,
            "batch.size", 524_288,
            "linger.ms", 20,
            "send.buffer.bytes", SOCKET_BUFFER_BYTES);
    var fromBytes = new ByteArrayDeserializer();
    var toBytes = new ByteArraySerializer();
    try (var consumer = new KafkaConsumer<>(reading, fromBytes, fromBytes);
        var producer = new KafkaProducer<>(writing, toBytes, toBytes)) {
      List<TopicPartition> partitions =
          consumer.partitionsFor(source).stream()
              .map(info -> new TopicPartition(source, info.partition()))
              .toList();
      consumer.assign(partitions);
      producer.initTransactions();
      System.out.println(copy(consumer, producer, target) / 1e9);
    }
  }

  /** Returns nanoseconds. */
  private static long copy(
      KafkaConsumer<byte[], byte[]> consumer,
      KafkaProducer<byte[], byte[]> producer,
      String target) {
    Map<TopicPartition, Long> ends = consumer.endOffsets(consumer.assignment());
    Map<TopicPartition, OffsetAndMetadata> reached = new HashMap<>();
    long started = 0;
    int uncommitted = 0;
    boolean done = false;
    while (!done) {
      ConsumerRecords<byte[], byte[]> records = consumer.poll(Duration.ofMillis(100));
      if (records.isEmpty()) {
        continue;
      }
      if (started == 0) {
        started = System.nanoTime();
      }
      if (uncommitted == 0) {
        producer.beginTransaction();
      }
      for (ConsumerRecord<byte[], byte[]> record : records) {
        producer.send(
            new ProducerRecord<>(
                target,
                record.partition(),
                record.timestamp(),
                record.key(),
                record.value(),
                record.headers()));
      }
      uncommitted += records.count();
      reached.putAll(records.nextOffsets());
      done = ends.entrySet().stream().allMatch(e -> consumer.position(e.getKey()) >= e.getValue());
      if (done || uncommitted >= RECORDS_PER_COMMIT) {
        producer.sendOffsetsToTransaction(reached, consumer.groupMetadata());
        producer.commitTransaction();
        uncommitted = 0;
      }
    }
    return System.nanoTime() - started;
  }
}
