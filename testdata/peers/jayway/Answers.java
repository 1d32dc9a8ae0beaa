import com.jayway.jsonpath.InvalidPathException;
import com.jayway.jsonpath.JsonPath;
import com.jayway.jsonpath.JsonPathException;
import java.io.PrintStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.regex.PatternSyntaxException;
import net.minidev.json.JSONStyle;
import net.minidev.json.JSONValue;

/**
 * Prints one line of JSON for each line of a file: Jayway's answer to its path and document
 * ("path FILE"), or java.util.regex's to its pattern and texts ("regex FILE").
 */
public class Answers {
  public static void main(String[] args) throws Exception {
    PrintStream out = new PrintStream(System.out, false, StandardCharsets.UTF_8);
    for (String line : Files.readAllLines(Path.of(args[1]))) {
      Object answer = args[0].equals("regex") ? regex(line) : path(line);
      out.println(JSONValue.toJSONString(answer, JSONStyle.NO_COMPRESS));
    }
    out.flush();
  }

  /** Reads as the Java Zeebe connector does: toString for a name or key, Long for a time to live. */
  static Map<String, Object> path(String line) {
    String path = JsonPath.read(line, "$.path");
    try {
      JsonPath.compile(path);
    } catch (InvalidPathException | IllegalArgumentException e) {
      return Map.of("outcome", "invalid");
    }
    // Reading may change both the document and the compiled path, so each read gets its own.
    Object value;
    try {
      value = JsonPath.parse(document(line)).read(JsonPath.compile(path));
    } catch (JsonPathException e) {
      return Map.of("outcome", "missing");
    } catch (RuntimeException e) {
      return Map.of("outcome", "crash");
    }
    Map<String, Object> answer = new LinkedHashMap<>();
    answer.put("outcome", "value");
    answer.put("value", value);
    answer.put("text", value == null ? null : value.toString());
    try {
      answer.put("timeToLive", JsonPath.parse(document(line)).read(JsonPath.compile(path), Long.class));
    } catch (JsonPathException e) {
      answer.put("timeToLive", null);
    } catch (NoSuchMethodError e) {
      answer.put("timeToLiveCrashes", true); // json-smart tries to fill a Long from an object.
    }
    return answer;
  }

  static Object document(String line) {
    return JsonPath.read(line, "$.document");
  }

  static Map<String, Object> regex(String line) {
    Pattern pattern;
    try {
      pattern = Pattern.compile(JsonPath.read(line, "$.pattern"));
    } catch (PatternSyntaxException e) {
      return Map.of("refused", "pattern");
    }
    String replacement = JsonPath.read(line, "$.replacement");
    List<Boolean> matches = new ArrayList<>();
    List<String> replaced = new ArrayList<>();
    for (String text : JsonPath.<List<String>>read(line, "$.texts")) {
      matches.add(pattern.matcher(text).matches());
      try {
        replaced.add(pattern.matcher(text).replaceFirst(replacement));
      } catch (IllegalArgumentException | IndexOutOfBoundsException e) {
        return Map.of("refused", "replacement");
      }
    }
    return Map.of("matches", matches, "replaced", replaced);
  }
}
