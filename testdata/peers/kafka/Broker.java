import java.io.IOException;
import java.io.OutputStream;

/**
 * Formats the storage of a broker or controller if it is new, and then runs that node. One JVM does both, to save a start.
 * Arguments: the properties file, then further arguments of "kafka-storage format", which must include the cluster's id.
 */
public class Broker {
    public static void main(String[] args) throws Exception {
        Thread watcher = new Thread(Broker::haltWithParent);
        watcher.setDaemon(true);
        watcher.start();

        var format = new java.util.ArrayList<>(java.util.List.of("format", "--config"));
        format.addAll(java.util.List.of(args));
        int status = isFormatted(args[0]) ? 0 : kafka.tools.StorageTool.execute(format.toArray(String[]::new), System.out);
        if (status != 0) {
            System.exit(status);
        }
        kafka.Kafka.main(new String[] {args[0]});
    }

    private static boolean isFormatted(String config) throws IOException {
        String data = org.apache.kafka.common.utils.Utils.loadProps(config).getProperty("log.dirs");
        return new java.io.File(data, "meta.properties").exists();
    }

    /** A test that times out runs no cleanup, but its end of our standard input still closes. */
    private static void haltWithParent() {
        try {
            System.in.transferTo(OutputStream.nullOutputStream());
        } catch (IOException e) {
            e.printStackTrace();
        }
        Runtime.getRuntime().halt(1);
    }
}
