package weir.peers;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonParser;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.math.BigDecimal;
import java.math.RoundingMode;
import java.nio.charset.StandardCharsets;
import java.time.Instant;
import java.time.ZoneOffset;
import java.time.format.DateTimeFormatter;
import java.util.concurrent.atomic.AtomicBoolean;

/**
 * What the Flink and Kafka Streams jobs share: the windows, the input and the results' JSON.
 *
 * <p>System properties give the backlog's shape. As constants, they cost a compiled job nothing.
 */
final class Orders {
  static final long WINDOW_MILLIS = 60_000;
  static final long GRACE_MILLIS = 10_000;
  static final int PARTITIONS = Integer.getInteger("weir.partitions");

  /** Whether a customer is a String, or else a Long. */
  static final boolean TEXT_KEYS = Boolean.getBoolean("weir.text.keys");

  /** Whether an order's fields are in an object named "order". */
  private static final boolean NESTED = Boolean.getBoolean("weir.nested");

  /** Orders with a greater product code are left out. Null for no filter. */
  private static final Integer LAST_PRODUCT = Integer.getInteger("weir.last.product");

  private static final boolean FIVE_MEASURES = Boolean.getBoolean("weir.five.measures");

  // The places in an array of sums. All but the first are in cents.
  private static final int COUNT = 0;
  private static final int TOTAL = 1;
  private static final int LEAST = 2;
  private static final int MOST = 3;
  private static final int PAID = 4;
  private static final int DISCOUNT = 5;
  static final int WIDTH = FIVE_MEASURES ? 6 : 2;

  private static final int FIELDS = (FIVE_MEASURES ? 4 : 2) + (LAST_PRODUCT == null ? 0 : 1);
  private static final JsonFactory JSON = new JsonFactory();
  private static final AtomicBoolean READING = new AtomicBoolean();

  private Orders() {}

  record Order(Object customer, long[] sums) {}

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

  /** Adds to sums that may be all zeros yet. Whatever follows them in either array is ignored. */
  static void add(long[] sums, long[] more) {
    if (FIVE_MEASURES) {
      boolean first = sums[COUNT] == 0;
      sums[LEAST] = first ? more[LEAST] : Math.min(sums[LEAST], more[LEAST]);
      sums[MOST] = first ? more[MOST] : Math.max(sums[MOST], more[MOST]);
      sums[PAID] += more[PAID];
      sums[DISCOUNT] += more[DISCOUNT];
    }
    sums[COUNT] += more[COUNT];
    sums[TOTAL] += more[TOTAL];
  }

  /** Reads no further than the fields that it needs. Null if the filter leaves the order out. */
  static Order parse(byte[] json) {
    try (JsonParser parser = JSON.createParser(json)) {
      Object customer = null;
      long[] sums = new long[WIDTH];
      sums[COUNT] = 1;
      parser.nextToken();
      while (NESTED && !nextField(parser).equals("order")) {
        parser.skipChildren();
      }
      for (int missing = FIELDS; missing > 0; missing--) {
        String name = nextField(parser);
        if (name.equals("custId")) {
          customer = TEXT_KEYS ? parser.getText() : Long.valueOf(parser.getLongValue());
        } else if (name.equals("totalAmt")) {
          sums[TOTAL] = cents(parser);
        } else if (FIVE_MEASURES && name.equals("payAmt")) {
          sums[PAID] = cents(parser);
        } else if (FIVE_MEASURES && name.equals("discount")) {
          sums[DISCOUNT] = cents(parser);
        } else if (LAST_PRODUCT != null && name.equals("productCode")) {
          if (parser.getIntValue() > LAST_PRODUCT) {
            return null;
          }
        } else {
          parser.skipChildren();
          missing++;
        }
      }
      if (FIVE_MEASURES) {
        sums[LEAST] = sums[TOTAL];
        sums[MOST] = sums[TOTAL];
      }
      return new Order(customer, sums);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  /** Returns the name, and leaves the parser at the value. */
  private static String nextField(JsonParser parser) throws IOException {
    String name = parser.nextFieldName();
    if (name == null) {
      throw new IOException("an order lacks a field");
    }
    parser.nextToken();
    return name;
  }

  private static long cents(JsonParser parser) throws IOException {
    return parser.getDecimalValue().movePointRight(2).longValueExact();
  }

  /** A window's results. Its label is formatted once for all of its rows. */
  record Minute(long start, String label) {
    private static final DateTimeFormatter LABEL =
        DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm").withZone(ZoneOffset.UTC);

    Minute(long start) {
      this(start, LABEL.format(Instant.ofEpochMilli(start)));
    }

    byte[] rowKey(Object customer) {
      return bytes("{\"cust_id\":\"" + customer + "\",\"minute\":\"" + label + "\"}");
    }

    byte[] row(Object customer, long[] sums) {
      return bytes(
          "{\"cust_id\":\"" + customer + "\",\"minute\":\"" + label + "\",\"num_of_orders\":"
              + sums[COUNT] + ",\"total_order_amt\":" + amount(sums[TOTAL]) + others(sums) + "}");
    }

    byte[] totalKey() {
      return bytes("{\"minute\":\"" + label + "\"}");
    }

    byte[] total(long[] sums, long customers) {
      return bytes(
          "{\"minute\":\"" + label + "\",\"num_of_orders\":" + sums[COUNT]
              + ",\"total_order_amt\":" + amount(sums[TOTAL]) + others(sums)
              + ",\"num_of_ordered_customer\":" + customers + "}");
    }

    private static String others(long[] sums) {
      if (!FIVE_MEASURES) {
        return "";
      }
      BigDecimal mean =
          BigDecimal.valueOf(sums[PAID], 2)
              .divide(BigDecimal.valueOf(sums[COUNT]), 6, RoundingMode.HALF_UP);
      return ",\"least\":" + amount(sums[LEAST]) + ",\"most\":" + amount(sums[MOST])
          + ",\"mean_paid\":" + mean + ",\"discounts\":" + amount(sums[DISCOUNT]);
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
