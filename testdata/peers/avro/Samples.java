import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.avro.*;
import org.apache.avro.Schema.Type;
import org.apache.avro.generic.*;
import org.apache.avro.io.*;

/**
 * "write SEED COUNT" prints random schemas and data as Apache Avro writes them. "read" prints what
 * it makes of each schema and data on standard input. Both print one line of JSON a sample.
 */
public class Samples {
  static final ObjectMapper JSON = new ObjectMapper();
  static final String CONNECT = "io.confluent.connect.avro.";
  static final Conversions.DecimalConversion DECIMALS = new Conversions.DecimalConversion();
  static Random random;
  static List<Schema> named = new ArrayList<>();
  static List<Schema> open = new ArrayList<>();
  static int names;

  public static void main(String[] args) throws Exception {
    PrintStream out = new PrintStream(System.out, false, StandardCharsets.UTF_8);
    if (args[0].equals("write")) {
      random = new Random(Long.parseLong(args[1]));
      for (int i = Integer.parseInt(args[2]); i > 0; i--) {
        out.println(JSON.writeValueAsString(write()));
      }
    } else {
      BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
      for (String line; (line = in.readLine()) != null; ) {
        out.println(JSON.writeValueAsString(read(JSON.readTree(line))));
      }
    }
    out.flush();
  }

  static Map<String, Object> write() throws IOException {
    named.clear();
    names = 0;
    Schema schema = random.nextInt(4) == 0 ? schema(2) : record(3);
    Object datum = datum(schema, 6);
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    boolean blocks = random.nextInt(4) == 0;
    EncoderFactory factory = new EncoderFactory().configureBlockSize(64);
    Encoder encoder = blocks ? factory.blockingBinaryEncoder(bytes, null) : factory.binaryEncoder(bytes, null);
    new GenericDatumWriter<>(schema).write(datum, encoder);
    encoder.flush();
    return new TreeMap<>(Map.of("schema", schema.toString(), "data", bytes.toByteArray(), "blocks", blocks, "shown", show(schema, datum)));
  }

  static Map<String, Object> read(JsonNode sample) {
    try {
      Schema schema = new Schema.Parser().setValidateDefaults(true).parse(sample.get("schema").asText());
      byte[] data = Base64.getDecoder().decode(sample.get("data").asText());
      BinaryDecoder decoder = DecoderFactory.get().binaryDecoder(data, null);
      Object datum = new GenericDatumReader<Object>(schema, schema, new GenericData().setFastReaderEnabled(false)) {
        @Override
        protected Object newMap(Object old, int size) {
          return new LinkedHashMap<>();
        }
      }.read(null, decoder);
      return Map.of("schema", schema.toString(), "data", data, "shown", decoder.isEnd() ? show(schema, datum) : "bytes left over");
    } catch (IOException | RuntimeException e) {
      return Map.of("shown", e.toString());
    }
  }

  static <T> T pick(List<T> list) {
    return list.get(random.nextInt(list.size()));
  }

  static String space() {
    return pick(List.of("shop", "shop", "shop.orders", "other"));
  }

  static Schema define(Schema s) {
    named.add(s);
    return s;
  }

  static Schema with(Schema s, String property, Object value) {
    s.addProp(property, value);
    return s;
  }

  static Schema schema(int depth) {
    Schema integer = Schema.create(Type.INT), wide = Schema.create(Type.LONG);
    return switch (random.nextInt(depth > 0 ? 20 : 11)) {
      case 0, 1, 2, 3 -> Schema.create(pick(List.of(Type.BOOLEAN, Type.INT, Type.LONG, Type.FLOAT, Type.DOUBLE, Type.STRING, Type.BYTES)));
      case 4 -> with(integer, "connect.type", pick(List.of("int8", "int16")));
      case 5 -> pick(List.of(LogicalTypes.date(), LogicalTypes.timeMillis())).addToSchema(integer);
      case 6 -> pick(List.of(LogicalTypes.timestampMillis(), LogicalTypes.timestampMicros())).addToSchema(wide);
      case 7 -> LogicalTypes.decimal(30, random.nextInt(8))
          .addToSchema(random.nextBoolean() ? Schema.create(Type.BYTES) : define(Schema.createFixed("D" + names++, null, space(), 16)));
      case 8 -> define(Schema.createFixed("F" + names++, null, space(), random.nextInt(5)));
      case 9 -> define(Schema.createEnum("E" + names++, "Sizes.", space(), List.of("S", "M", "L", "A")));
      case 10 -> named.isEmpty() ? LogicalTypes.uuid().addToSchema(Schema.create(Type.STRING)) : pick(named);
      case 11 -> Schema.createArray(open.isEmpty() || random.nextInt(6) > 0 ? schema(depth - 1) : pick(open));
      case 12 -> Schema.createMap(schema(depth - 1));
      case 13 -> Schema.createArray(with(Schema.createRecord("Entry" + names++, null, space(), false,
          List.of(new Schema.Field("key", wide), new Schema.Field("value", schema(depth - 1)))), "connect.internal.type", "MapEntry"));
      case 14, 15 -> record(depth - 1);
      case 16, 17 -> union(depth, 1, true);
      default -> union(depth, 1 + random.nextInt(4), random.nextBoolean());
    };
  }

  static Schema union(int depth, int size, boolean nullable) {
    Map<String, Schema> members = new LinkedHashMap<>();
    while (members.size() < size) {
      Schema s = schema(depth - 1);
      if (!s.isUnion()) {
        members.putIfAbsent(s.getFullName(), s);
      }
    }
    List<Schema> branches = new ArrayList<>(members.values());
    if (nullable) {
      branches.add(random.nextInt(size + 1), Schema.create(Type.NULL));
    }
    return Schema.createUnion(branches);
  }

  static Schema record(int depth) {
    String name = random.nextInt(4) == 0 ? CONNECT + "ConnectDefault" + names++ : space() + ".R" + names++;
    Schema record = Schema.createRecord(name, random.nextInt(4) == 0 ? "A record." : null, null, false);
    open.add(record);
    List<Schema.Field> fields = new ArrayList<>();
    for (int i = random.nextInt(6); i > 0; i--) {
      Schema s = schema(depth);
      fields.add(new Schema.Field("f" + i, s, random.nextInt(8) == 0 ? "A field." : null, random.nextInt(3) == 0 ? fallback(s) : null));
    }
    record.setFields(fields);
    open.remove(open.size() - 1);
    return define(record);
  }

  static Object fallback(Schema s) {
    return switch (s.getType()) {
      case NULL -> JsonProperties.NULL_VALUE;
      case BOOLEAN -> true;
      case INT, LONG -> 7;
      case FLOAT, DOUBLE -> 0.5;
      case STRING, BYTES -> "\u00e9";
      case FIXED -> "\u00ff".repeat(s.getFixedSize());
      case ENUM -> "M";
      case ARRAY -> List.of();
      case MAP -> Map.of();
      case UNION -> fallback(s.getTypes().get(0));
      case RECORD -> {
        Map<String, Object> fields = new LinkedHashMap<>();
        s.getFields().forEach(f -> fields.put(f.name(), fallback(f.schema())));
        yield fields;
      }
    };
  }

  static long number() {
    return random.nextInt(8) == 0 ? pick(List.of(Long.MIN_VALUE, Long.MAX_VALUE, 0L)) : random.nextLong() >> random.nextInt(64);
  }

  static byte[] bytes(int size) {
    byte[] bytes = new byte[size];
    random.nextBytes(bytes);
    return bytes;
  }

  static Object datum(Schema s, int depth) {
    if (s.getLogicalType() instanceof LogicalTypes.Decimal type) {
      BigDecimal d = new BigDecimal(new BigInteger(bytes(1 + random.nextInt(12))), type.getScale());
      return s.getType() == Type.FIXED ? DECIMALS.toFixed(d, s, type) : DECIMALS.toBytes(d, s, type);
    }
    int count = depth > 0 ? random.nextInt(4) : 0;
    return switch (s.getType()) {
      case NULL -> null;
      case BOOLEAN -> random.nextBoolean();
      case INT -> "int8".equals(s.getProp("connect.type")) ? (int) (byte) number()
          : "int16".equals(s.getProp("connect.type")) ? (int) (short) number() : (int) number();
      case LONG -> number();
      case FLOAT -> pick(List.of(Float.NaN, -0f, Float.NEGATIVE_INFINITY, random.nextFloat(), (float) number()));
      case DOUBLE -> pick(List.of(Double.NaN, -0d, Double.MIN_VALUE, random.nextDouble(), (double) number()));
      case STRING -> pick(List.of("", "a", "\u00e9\u4e16\ud83d\ude00", "\0\"\n")).repeat(1 + random.nextInt(9));
      case BYTES -> ByteBuffer.wrap(bytes(random.nextInt(9)));
      case FIXED -> new GenericData.Fixed(s, bytes(s.getFixedSize()));
      case ENUM -> new GenericData.EnumSymbol(s, pick(s.getEnumSymbols()));
      case UNION -> datum(pick(s.getTypes()), depth);
      case ARRAY -> {
        List<Object> items = new ArrayList<>();
        for (int i = 0; i < count; i++) {
          items.add(datum(s.getElementType(), depth - 1));
          if (isEntry(s.getElementType())) {
            ((GenericRecord) items.get(i)).put("key", 100L - 99 * i);
          }
        }
        yield items;
      }
      case MAP -> {
        Map<String, Object> entries = new LinkedHashMap<>();
        for (int i = 0; i < count; i++) {
          entries.put("k" + random.nextInt(99), datum(s.getValueType(), depth - 1));
        }
        yield entries;
      }
      case RECORD -> {
        GenericRecord record = new GenericData.Record(s);
        s.getFields().forEach(f -> record.put(f.pos(), datum(f.schema(), depth - 1)));
        yield record;
      }
    };
  }

  static boolean isEntry(Schema s) {
    return s.getFullName().equals(CONNECT + "MapEntry") || "MapEntry".equals(s.getProp("connect.internal.type"));
  }

  /** Shows a datum with its types, in the shape that Kafka Connect's data model gives it. */
  static String show(Schema s, Object datum) {
    if (datum == null) {
      return "null";
    }
    if (s.getLogicalType() instanceof LogicalTypes.Decimal type) {
      return "decimal:" + (datum instanceof GenericFixed f ? DECIMALS.fromFixed(f, s, type) : DECIMALS.fromBytes((ByteBuffer) datum, s, type));
    }
    String logical = s.getLogicalType() == null ? "" : s.getLogicalType().getName();
    StringJoiner parts = new StringJoiner(",", "{", "}");
    switch (s.getType()) {
      case BOOLEAN: return "boolean:" + datum;
      case INT: return (logical.isEmpty() ? Objects.toString(s.getProp("connect.type"), "int32") : logical.replace("-millis", "")) + ":" + datum;
      case LONG: return (logical.equals("timestamp-millis") ? "timestamp:" : "int64:") + datum;
      case FLOAT: return "float32:" + Integer.toHexString(Float.floatToRawIntBits((Float) datum));
      case DOUBLE: return "float64:" + Long.toHexString(Double.doubleToRawLongBits((Double) datum));
      case STRING, ENUM: return "string:" + datum;
      case BYTES: return "bytes:" + Base64.getEncoder().encodeToString(((ByteBuffer) datum).array());
      case FIXED: return "bytes:" + Base64.getEncoder().encodeToString(((GenericFixed) datum).bytes());
      case MAP:
        ((Map<?, ?>) datum).forEach((key, value) -> parts.add("string:" + key + "=" + show(s.getValueType(), value)));
        return parts.toString();
      case ARRAY:
        Schema item = s.getElementType();
        StringJoiner items = isEntry(item) ? parts : new StringJoiner(",", "[", "]");
        for (Object o : (List<?>) datum) {
          items.add(isEntry(item) ? field(o, "key") + "=" + field(o, "value") : show(item, o));
        }
        return items.toString();
      case UNION:
        Schema chosen = s.getTypes().get(GenericData.get().resolveUnion(s, datum));
        if (s.getTypes().size() == 2 && s.isNullable()) {
          return show(chosen, datum);
        }
        for (Schema member : s.getTypes()) {
          if (member.getType() != Type.NULL) {
            parts.add("string:" + member.getName() + "=" + show(member, member == chosen ? datum : null));
          }
        }
        return parts.toString();
      default:
        for (Schema.Field f : s.getFields()) {
          if (s.getFullName().equals(CONNECT + "Anything") && ((GenericRecord) datum).get(f.pos()) != null) {
            return field(datum, f.name());
          }
          parts.add("string:" + f.name() + "=" + field(datum, f.name()));
        }
        return s.getFullName().equals(CONNECT + "Anything") ? "null" : parts.toString();
    }
  }

  static String field(Object datum, String name) {
    GenericRecord record = (GenericRecord) datum;
    return show(record.getSchema().getField(name).schema(), record.get(name));
  }
}
