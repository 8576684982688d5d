package weir.peers;

import java.io.IOException;
import java.time.Duration;
import java.util.Map;
import org.apache.kafka.common.serialization.Serdes;
import org.apache.kafka.streams.KafkaStreams;
import org.apache.kafka.streams.KeyValue;
import org.apache.kafka.streams.StreamsBuilder;
import org.apache.kafka.streams.StreamsConfig;
import org.apache.kafka.streams.kstream.Consumed;
import org.apache.kafka.streams.kstream.Materialized;
import org.apache.kafka.streams.kstream.Produced;
import org.apache.kafka.streams.kstream.Suppressed;
import org.apache.kafka.streams.kstream.TimeWindows;

/**
 * Kafka Streams' final count of records by key and tumbling window. Each result's key is the
 * window's start in epoch seconds, a space, and the records' key.
 */
public final class Windows {
  private Windows() {}

  /**
   * Takes the brokers, source, target, window and grace in seconds, and a folder for its state. Its
   * group has the target's name. It runs until its standard input ends.
   */
  public static void main(String[] arguments) throws IOException {
    String target = arguments[2];
    Duration window = Duration.ofSeconds(Long.parseLong(arguments[3]));
    Duration grace = Duration.ofSeconds(Long.parseLong(arguments[4]));
    var builder = new StreamsBuilder();
    builder.stream(arguments[1], Consumed.with(Serdes.String(), Serdes.ByteArray()))
        .groupByKey()
        .windowedBy(TimeWindows.ofSizeAndGrace(window, grace))
        .count(Materialized.as(Materialized.StoreType.IN_MEMORY))
        .suppress(Suppressed.untilWindowCloses(Suppressed.BufferConfig.unbounded()))
        .toStream()
        .map(
            (key, count) ->
                KeyValue.pair(
                    key.window().startTime().getEpochSecond() + " " + key.key(), count.toString()))
        .to(target, Produced.with(Serdes.String(), Serdes.String()));
    Map<String, Object> settings =
        Map.of(
            "bootstrap.servers", arguments[0],
            "application.id", target,
            "processing.guarantee", "exactly_once_v2",
            // So that the suppression sees each record's time when the count does.
            "statestore.cache.max.bytes", 0,
            "state.dir", arguments[5]);
    try (var streams = new KafkaStreams(builder.build(), new StreamsConfig(settings))) {
      streams.start();
      System.in.readAllBytes();
    }
  }
}
