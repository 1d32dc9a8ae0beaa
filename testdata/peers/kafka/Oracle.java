import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import com.fasterxml.jackson.databind.node.ArrayNode;
import com.fasterxml.jackson.databind.node.ObjectNode;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.TimeZone;
import org.apache.kafka.common.record.TimestampType;
import org.apache.kafka.connect.header.ConnectHeaders;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.HeaderConverter;
import org.apache.kafka.connect.transforms.Transformation;
import org.apache.kafka.connect.transforms.predicates.Predicate;

/**
 * Takes records through the converters, predicates and transforms that a connector's config names,
 * and writes the results with the same converters. Each JSON object on standard input has "config"
 * and "records"; the line printed for it has "java" and "answers". See internal/testing/oracle.
 */
public class Oracle {
    static final ObjectMapper JSON = new ObjectMapper();
    static final String CONNECT = "org.apache.kafka.connect.";
    static final List<String> PACKAGES = List.of("", CONNECT + "transforms.", CONNECT + "transforms.predicates.",
        CONNECT + "json.", CONNECT + "storage.", CONNECT + "converters.");

    record Stage(String alias, Transformation<SinkRecord> transform, Predicate<SinkRecord> guard, boolean negate) {}

    final JsonNode config;
    final Converter keys;
    final Converter values;
    final HeaderConverter headers;
    final List<Stage> stages = new ArrayList<>();
    String doing;

    public static void main(String[] args) throws Exception {
        TimeZone.setDefault(TimeZone.getTimeZone("UTC"));
        Locale.setDefault(Locale.US);
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "error");
        for (var groups = JSON.readerFor(JsonNode.class).<JsonNode>readValues(System.in); groups.hasNext(); ) {
            JsonNode group = groups.next();
            ObjectNode line = JSON.createObjectNode().put("java", Runtime.version().feature());
            ArrayNode answers = line.putArray("answers");
            Oracle oracle = null;
            for (JsonNode record : group.get("records")) {
                ObjectNode answer = answers.addObject();
                try {
                    if (oracle == null) {
                        oracle = new Oracle(group.get("config"));
                    }
                    oracle.answer(record, answer);
                } catch (RuntimeException e) {
                    answer.remove("record");
                    answer.put("error", (oracle == null ? "config" : oracle.doing) + ": " + describe(e));
                }
            }
            System.out.write(JSON.writeValueAsBytes(line));
            System.out.println();
        }
        System.out.flush();
    }

    /** Messages may go on to print a whole record, with addresses that change from run to run. */
    static String describe(RuntimeException e) {
        String message = e instanceof NullPointerException ? "" : String.valueOf(e.getMessage()).split("SinkRecord|\n")[0];
        return e.getClass().getSimpleName() + ": " + message;
    }

    Oracle(JsonNode config) {
        this.config = config;
        keys = make("key.converter", "ByteArrayConverter");
        keys.configure(section("key.converter."), true);
        values = make("value.converter", "ByteArrayConverter");
        values.configure(section("value.converter."), false);
        headers = make("header.converter", "SimpleHeaderConverter");
        var headerSettings = section("header.converter.");
        headerSettings.put("converter.type", "header");
        headers.configure(headerSettings);

        for (String alias : config.path("transforms").asText().split(",")) {
            if (alias.isEmpty()) {
                continue;
            }
            var settings = section("transforms." + alias + ".");
            String guardAlias = settings.remove("predicate");
            boolean negate = Boolean.parseBoolean(settings.remove("negate"));
            Transformation<SinkRecord> transform = make("transforms." + alias + ".type", null);
            transform.configure(settings);
            Predicate<SinkRecord> guard = null;
            if (guardAlias != null) {
                guard = make("predicates." + guardAlias + ".type", null);
                guard.configure(section("predicates." + guardAlias + "."));
            }
            stages.add(new Stage(alias, transform, guard, negate));
        }
    }

    Map<String, String> section(String prefix) {
        var section = new HashMap<String, String>();
        config.fieldNames().forEachRemaining(name -> {
            if (name.startsWith(prefix)) {
                section.put(name.substring(prefix.length()), config.get(name).asText());
            }
        });
        return section;
    }

    @SuppressWarnings("unchecked")
    <T> T make(String setting, String otherwise) {
        String name = config.path(setting).asText(otherwise);
        for (String prefix : PACKAGES) {
            try {
                return (T) Class.forName(prefix + name).getConstructor().newInstance();
            } catch (ClassNotFoundException e) {
                continue;
            } catch (ReflectiveOperationException e) {
                throw new AssertionError(e);
            }
        }
        throw new AssertionError("there is no class " + name);
    }

    static byte[] bytes(JsonNode text, JsonNode base64) throws Exception {
        if (base64.isTextual()) {
            return base64.binaryValue();
        }
        return text.isTextual() ? text.asText().getBytes(StandardCharsets.UTF_8) : null;
    }

    void answer(JsonNode in, ObjectNode answer) throws Exception {
        ArrayNode ran = answer.putArray("ran");
        String topic = in.get("topic").asText();
        doing = "reading the key";
        var key = keys.toConnectData(topic, bytes(in.path("key"), in.path("key_base64")));
        doing = "reading the value";
        var value = values.toConnectData(topic, bytes(in.path("payload"), in.path("payload_base64")));
        doing = "reading the headers";
        var read = new ConnectHeaders();
        for (int i = 0; i < in.path("headers").size(); i += 2) {
            String name = in.get("headers").get(i).asText();
            read.add(name, headers.toConnectHeader(topic, name, bytes(in.get("headers").get(i + 1), in.path("headers_base64").path(i / 2))));
        }
        long timestamp = in.get("ts").asLong();
        var record = new SinkRecord(topic, in.get("partition").asInt(), key.schema(), key.value(), value.schema(), value.value(),
            in.get("offset").asLong(), timestamp == -1 ? null : timestamp, TimestampType.CREATE_TIME, read);

        doing = "transforming";
        for (Stage stage : stages) {
            if (stage.guard == null || stage.guard.test(record) != stage.negate) {
                ran.add(stage.alias);
                if ((record = stage.transform.apply(record)) == null) {
                    return;
                }
            }
        }

        doing = "writing";
        ObjectNode out = answer.putObject("record").put("topic", record.topic()).put("partition", record.kafkaPartition())
            .put("offset", record.kafkaOffset()).put("ts", record.timestamp() == null ? -1 : record.timestamp());
        out.put("key_base64", keys.fromConnectData(record.topic(), record.keySchema(), record.key()));
        out.put("payload_base64", values.fromConnectData(record.topic(), record.valueSchema(), record.value()));
        ArrayNode names = out.putArray("headers");
        ArrayNode written = out.putArray("headers_base64");
        for (var header : record.headers()) {
            names.add(header.key()).addNull();
            written.add(headers.fromConnectHeader(record.topic(), header.key(), header.schema(), header.value()));
        }
    }
}
