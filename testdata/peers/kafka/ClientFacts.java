import com.fasterxml.jackson.databind.ObjectMapper;
import java.util.HashMap;
import java.util.Map;
import org.apache.kafka.clients.admin.AdminClientConfig;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.clients.producer.internals.BuiltInPartitioner;
import org.apache.kafka.common.config.types.Password;
import org.apache.kafka.common.security.JaasContext;

/**
 * Prints, as JSON, the names of each Java client's settings. For each text in the JSON array on
 * standard input, it adds its options as a sasl.jaas.config, and its partition of 1000 as a key.
 */
public class ClientFacts {
    public static void main(String[] args) throws Exception {
        var json = new ObjectMapper();
        var options = new HashMap<String, Object>();
        var partitions = new HashMap<String, Integer>();
        for (String text : json.readValue(System.in, String[].class)) {
            var context = JaasContext.loadClientContext(Map.of("sasl.jaas.config", new Password(text)));
            options.put(text, context.configurationEntries().get(0).getOptions());
            partitions.put(text, BuiltInPartitioner.partitionForKey(text.getBytes("UTF-8"), 1000));
        }
        var names = Map.of(
            "consumer", ConsumerConfig.configNames(),
            "producer", ProducerConfig.configNames(),
            "admin", AdminClientConfig.configNames());
        json.writeValue(System.out, Map.of("names", names, "options", options, "partitions", partitions));
    }
}
