package weir.peers;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.concurrent.atomic.AtomicBoolean;

/** What the Flink and Kafka Streams jobs share: the windows, the input and the results' JSON. */
final class Orders {
  static final long WINDOW_MILLIS = 60_000;
  static final long GRACE_MILLIS = 10_000;

  private static final JsonFactory JSON = new JsonFactory();
  private static final AtomicBoolean READING = new AtomicBoolean();

  private Orders() {}

  record Order(long customer, long cents) {}

  /** Tells the benchmark to start its clock, the first time that it is called. */
  static void announce() {
    if (!READING.get() && !READING.getAndSet(true)) {
      System.out.println("reading");
      System.out.flush();
    }
  }

  static long windowOf(long millis) {
    return millis - Math.floorMod(millis, WINDOW_MILLIS);
  }

  /** Reads no further than the two fields that it needs. */
  static Order parse(byte[] json) {
    try (JsonParser parser = JSON.createParser(json)) {
      long customer = 0;
      long cents = 0;
      parser.nextToken();
      for (int missing = 2; missing > 0; ) {
        String name = parser.nextFieldName();
        if (name == null) {
          throw new IOException("an order needs custId and totalAmt");
        }
        parser.nextToken();
        switch (name) {
          case "custId" -> {
            customer = parser.getLongValue();
            missing--;
          }
          case "totalAmt" -> {
            cents = parser.getDecimalValue().movePointRight(2).longValueExact();
            missing--;
          }
          default -> parser.skipChildren();
        }
      }
      return new Order(customer, cents);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** A window's results. Its label is formatted once for all of its rows. */
  record Minute(long start, String label) {
    private static final DateTimeFormatter LABEL =
        DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm").withZone(ZoneOffset.UTC);

    Minute(long start) {
      this(start, LABEL.format(Instant.ofEpochMilli(start)));
    }

    byte[] rowKey(long customer) {
      return bytes("{\"cust_id\":\"" + customer + "\",\"minute\":\"" + label + "\"}");
    }

    byte[] row(long customer, long orders, long cents) {
      return bytes(
          "{\"cust_id\":\"" + customer + "\",\"minute\":\"" + label + "\",\"num_of_orders\":"
              + orders + ",\"total_order_amt\":" + amount(cents) + "}");
    }

    byte[] totalKey() {
      return bytes("{\"minute\":\"" + label + "\"}");
    }

    byte[] total(long orders, long cents, long customers) {
      return bytes(
          "{\"minute\":\"" + label + "\",\"num_of_orders\":" + orders + ",\"total_order_amt\":"
              + amount(cents) + ",\"num_of_ordered_customer\":" + customers + "}");
    }

    private static String amount(long cents) {
      long size = Math.abs(cents);
      return (cents < 0 ? "-" : "") + size / 100 + (size % 100 < 10 ? ".0" : ".") + size % 100;
    }

    private static byte[] bytes(String text) {
      return text.getBytes(StandardCharsets.UTF_8);
    }
  }
}
