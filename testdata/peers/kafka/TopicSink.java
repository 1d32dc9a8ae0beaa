import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.header.Header;
import org.apache.kafka.connect.sink.SinkConnector;
import org.apache.kafka.connect.sink.SinkRecord;
import org.apache.kafka.connect.sink.SinkTask;
import org.apache.kafka.connect.storage.Converter;
import org.apache.kafka.connect.storage.SimpleHeaderConverter;

/**
 * The counterpart of Ferrule's KafkaSinkConnector in Kafka Connect. It writes each record to "target.topic", or else to
 * the topic that the transforms left it with, through the converters that read it. Settings under "producer." are the producer's.
 */
public class TopicSink extends SinkConnector {
    private Map<String, String> config;

    @Override public String version() { return "1"; }
    @Override public ConfigDef config() { return new ConfigDef(); }
    @Override public void start(Map<String, String> config) { this.config = config; }
    @Override public Class<? extends Task> taskClass() { return Writer.class; }
    @Override public List<Map<String, String>> taskConfigs(int count) { return Collections.nCopies(count, config); }
    @Override public void stop() {}

    public static class Writer extends SinkTask {
        private final SimpleHeaderConverter headers = new SimpleHeaderConverter();
        private Converter keys;
        private Converter values;
        private String target;
        private KafkaProducer<byte[], byte[]> producer;
        private volatile Exception failure;

        @Override public String version() { return "1"; }

        @Override
        public void start(Map<String, String> config) {
            keys = converter(config, "key.converter", true);
            values = converter(config, "value.converter", false);
            target = config.get("target.topic");
            producer = new KafkaProducer<>(under(config, "producer."), new ByteArraySerializer(), new ByteArraySerializer());
        }

        @Override
        public void put(Collection<SinkRecord> records) {
            for (SinkRecord r : records) {
                String topic = target == null ? r.topic() : target;
                var out = new ProducerRecord<>(topic, null, r.timestamp(),
                    keys.fromConnectData(topic, r.keySchema(), r.key()), values.fromConnectData(topic, r.valueSchema(), r.value()));
                for (Header h : r.headers()) {
                    out.headers().add(h.key(), headers.fromConnectHeader(topic, h.key(), h.schema(), h.value()));
                }
                producer.send(out, (metadata, e) -> {
                    if (e != null) {
                        failure = e;
                    }
                });
            }
        }

        /** Connect commits offsets once this returns. */
        @Override
        public void flush(Map<TopicPartition, OffsetAndMetadata> offsets) {
            producer.flush();
            if (failure != null) {
                throw new ConnectException(failure);
            }
        }

        @Override public void stop() { producer.close(); }

        private static Converter converter(Map<String, String> config, String name, boolean isKey) {
            try {
                var converter = (Converter) Class.forName(config.get(name)).getConstructor().newInstance();
                converter.configure(under(config, name + "."), isKey);
                return converter;
            } catch (ReflectiveOperationException e) {
                throw new ConnectException(e);
            }
        }

        private static Map<String, Object> under(Map<String, String> config, String prefix) {
            var section = new HashMap<String, Object>();
            config.forEach((name, value) -> {
                if (name.startsWith(prefix)) {
                    section.put(name.substring(prefix.length()), value);
                }
            });
            return section;
        }
    }
}
