package weir.peers;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Map;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/**
 * Writes JSON keys as a REST proxy in Java does: through Jackson, to the partition that Kafka's own
 * producer chooses. Each record's value is its line's number.
 */
public final class Keys {
  private Keys() {}

  /** Takes the brokers and the topic, and reads a key from each line of its standard input. */
  public static void main(String[] arguments) throws IOException {
    var mapper = new ObjectMapper();
    var bytes = new ByteArraySerializer();
    Map<String, Object> settings = Map.of("bootstrap.servers", arguments[0]);
    try (var lines = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        var producer = new KafkaProducer<>(settings, bytes, bytes)) {
      int number = 0;
      for (String line = lines.readLine(); line != null; line = lines.readLine()) {
        byte[] key = mapper.writeValueAsBytes(mapper.readTree(line));
        producer.send(new ProducerRecord<>(arguments[1], key, mapper.writeValueAsBytes(number++)));
      }
    }
  }
}
