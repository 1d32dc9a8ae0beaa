import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.util.*;
import org.apache.avro.Schema;
import org.apache.avro.data.TimeConversions;
import org.apache.avro.generic.*;
import org.apache.avro.io.DecoderFactory;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.api.common.serialization.*;
import org.apache.flink.formats.avro.*;
import org.apache.flink.formats.avro.AvroFormatOptions.AvroEncoding;
import org.apache.flink.formats.avro.registry.confluent.debezium.*;
import org.apache.flink.formats.avro.typeutils.AvroSchemaConverter;
import org.apache.flink.formats.common.TimestampFormat;
import org.apache.flink.formats.json.*;
import org.apache.flink.formats.json.JsonFormatOptions.MapNullKeyMode;
import org.apache.flink.formats.json.debezium.*;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.conversion.DataStructureConverters;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;
import org.apache.flink.table.types.utils.TypeConversions;

/** Reads messages with Flink's formats, and writes the rows again with them. A line of JSON in, a line out. */
public class Formats {
  public static class Question {
    public String format, columns;
    public boolean newMapping;
    /** What the registry holds, by id. The avro format's own schema, if it is given, has the id 0. */
    public Map<Integer, String> schemas;
    public List<byte[]> messages;
  }

  public static class Answer {
    public String schema, error;
    public List<String> rows = new ArrayList<>();
    public List<byte[]> written = new ArrayList<>();
    /** The messages as Apache Avro's own reader sees them. */
    public List<String> avro = new ArrayList<>();
  }

  record Codec(DeserializationSchema<RowData> reader, SerializationSchema<RowData> writer) {}

  /** Stands in for Confluent's registry client: a zero byte, then the schema's id. */
  record Header(Map<Integer, String> schemas, Map<Integer, Schema> parsed) implements SchemaCoder {
    Schema get(int id) {
      return parsed.computeIfAbsent(id, i -> new Schema.Parser().parse(schemas.get(i)));
    }

    public Schema readSchema(InputStream in) throws IOException {
      if (in.read() != 0) throw new IOException("no magic byte");
      return get(new DataInputStream(in).readInt());
    }

    public void writeSchema(Schema schema, OutputStream out) throws IOException {
      out.write(new byte[5]);
    }
  }

  public static void main(String[] args) throws Exception {
    var json = new ObjectMapper();
    var out = new PrintStream(System.out, true, "UTF-8");
    for (var questions = json.readerFor(Question.class).<Question>readValues(System.in); questions.hasNext(); ) {
      var question = questions.next();
      var answer = new Answer();
      var header = new Header(question.schemas, new HashMap<>());
      try {
        if (question.format.contains("avro") && !question.schemas.isEmpty()) askAvro(question, header, answer);
        askFlink(question, header, answer);
      } catch (Throwable e) {
        while (e.getCause() != null) e = e.getCause();
        answer.error = e.toString();
      }
      out.println(json.writeValueAsString(answer));
    }
  }

  static void askAvro(Question q, Header header, Answer a) throws IOException {
    var data = new GenericData();
    data.addLogicalTypeConversion(new TimeConversions.TimeMicrosConversion());
    data.addLogicalTypeConversion(new TimeConversions.TimestampMicrosConversion());
    data.addLogicalTypeConversion(new TimeConversions.LocalTimestampMicrosConversion());
    for (byte[] message : q.messages) {
      var in = new ByteArrayInputStream(message);
      Schema schema = q.format.equals("avro") ? header.get(0) : header.readSchema(in);
      var decoder = DecoderFactory.get().binaryDecoder(in, null);
      a.avro.add(data.toString(new GenericDatumReader<>(schema, schema, data).read(null, decoder)));
      if (!decoder.isEnd()) throw new IOException("bytes are left over");
    }
  }

  static void askFlink(Question q, Header header, Answer a) throws Exception {
    var loader = Formats.class.getClassLoader();
    var type = (RowType) LogicalTypeParser.parse("ROW<" + q.columns + "> NOT NULL", loader);
    DataType dataType = TypeConversions.fromLogicalToDataType(type);
    Codec codec = q.format.contains("avro") ? avro(q, header, dataType, a) : json(q, dataType);
    codec.reader.open(null);
    codec.writer.open(null);
    var external = DataStructureConverters.getConverter(dataType);
    external.open(loader);
    for (byte[] message : q.messages) {
      var rows = new ArrayList<RowData>();
      codec.reader.deserialize(message, new ListCollector<>(rows));
      for (RowData row : rows) {
        a.rows.add(external.toExternal(row).toString());
        a.written.add(codec.writer.serialize(row));
      }
    }
  }

  static Codec json(Question q, DataType dataType) {
    var type = (RowType) dataType.getLogicalType();
    var info = InternalTypeInfo.of(type);
    var sql = TimestampFormat.SQL;
    if (q.format.equals("json")) {
      return new Codec(
          new JsonParserRowDataDeserializationSchema(type, info, true, false, sql),
          new JsonRowDataSerializationSchema(type, sql, MapNullKeyMode.FAIL, "null", false, false));
    }
    return new Codec(
        new DebeziumJsonDeserializationSchema(dataType, List.of(), info, false, false, sql),
        new DebeziumJsonSerializationSchema(type, sql, MapNullKeyMode.FAIL, "null", false, false));
  }

  static Codec avro(Question q, Header header, DataType dataType, Answer a) throws Exception {
    var type = (RowType) dataType.getLogicalType();
    var info = InternalTypeInfo.of(type);
    boolean legacy = !q.newMapping, changes = q.format.startsWith("debezium");
    if (changes) type = DebeziumAvroSerializationSchema.createDebeziumAvroRowType(dataType);
    Schema schema = AvroSchemaConverter.convertToSchema(type, legacy);
    a.schema = schema.toString();
    if (q.format.equals("avro")) {
      return new Codec(
          new AvroRowDataDeserializationSchema(type, info, AvroEncoding.BINARY, legacy),
          new AvroRowDataSerializationSchema(type, AvroEncoding.BINARY, legacy));
    }
    // As Flink's factories put them together, but for the registry's client.
    var reader = new AvroRowDataDeserializationSchema(
        new RegistryAvroDeserializationSchema<>(GenericRecord.class, schema, () -> header),
        AvroToRowDataConverters.createRowConverter(type, legacy), info);
    var writer = new AvroRowDataSerializationSchema(type,
        RegistryAvroSerializationSchema.forGeneric(schema, () -> header), RowDataToAvroConverters.createConverter(type, legacy));
    if (!changes) return new Codec(reader, writer);
    return new Codec(make(DebeziumAvroDeserializationSchema.class, info, reader), make(DebeziumAvroSerializationSchema.class, writer));
  }

  /** Calls the constructor that takes a ready reader or writer, which is not public. */
  static <T> T make(Class<T> c, Object... args) throws Exception {
    var constructor = Arrays.stream(c.getDeclaredConstructors()).filter(k -> k.getParameterCount() == args.length).findFirst().get();
    constructor.setAccessible(true);
    return c.cast(constructor.newInstance(args));
  }
}
