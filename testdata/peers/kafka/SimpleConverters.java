import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.*;
import java.nio.charset.StandardCharsets;
import java.util.*;
import org.apache.kafka.connect.data.*;
import org.apache.kafka.connect.storage.HeaderConverter;

/**
 * For each line of JSON on standard input, reads "bytes" with the header converter "from", writes the
 * result with the converter "to", and prints the schema that was read and the bytes that were written.
 */
public class SimpleConverters {
  public static void main(String[] args) throws Exception {
    TimeZone.setDefault(TimeZone.getTimeZone("UTC"));
    ObjectMapper json = new ObjectMapper();
    BufferedReader in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
    for (String line; (line = in.readLine()) != null; ) {
      JsonNode question = json.readTree(line);
      Map<String, Object> answer = new HashMap<>();
      try {
        SchemaAndValue read = converter(question.get("from")).toConnectHeader("t", "h", question.get("bytes").binaryValue());
        read = read == null ? SchemaAndValue.NULL : read;
        answer.put("schema", Objects.toString(describe(read.schema()), ""));
        answer.put("bytes", converter(question.get("to")).fromConnectHeader("t", "h", read.schema(), read.value()));
      } catch (RuntimeException e) {
        answer.put("failed", true);
      }
      System.out.println(json.writeValueAsString(answer));
    }
  }

  static HeaderConverter converter(JsonNode name) throws ReflectiveOperationException {
    HeaderConverter c = (HeaderConverter) Class.forName(name.asText()).getConstructor().newInstance();
    c.configure(Map.of("converter.type", "header"));
    return c;
  }

  /** Returns null when any part of the schema is missing, as it is for a container of mixed types. */
  static String describe(Schema s) {
    if (s == null) {
      return null;
    }
    String own = s.name() == null ? s.type().getName() : s.name().substring(s.name().lastIndexOf('.') + 1).toLowerCase();
    List<String> parts = new ArrayList<>(List.of(own + (s.isOptional() ? "?" : "")));
    if (s.type() == Schema.Type.MAP) {
      parts.add(describe(s.keySchema()));
    }
    if (s.type() == Schema.Type.MAP || s.type() == Schema.Type.ARRAY) {
      parts.add(describe(s.valueSchema()));
    }
    return parts.contains(null) ? null : String.join(" ", parts);
  }
}
