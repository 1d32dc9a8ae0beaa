import java.io.*;
import java.security.cert.X509Certificate;
import java.util.*;
import org.apache.activemq.artemis.api.core.*;
import org.apache.activemq.artemis.core.config.CoreAddressConfiguration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.security.*;
import org.apache.activemq.artemis.core.server.*;
import org.apache.activemq.artemis.core.settings.impl.*;
import org.apache.activemq.artemis.spi.core.protocol.RemotingConnection;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager2;

/**
 * Runs ActiveMQ Artemis. Arguments: the data folder, two acceptors' URLs, the user, the password, a topic, what
 * ends the name of a dead letter queue, of a small queue, of a blocking one and of a forbidden one, and the queues.
 * Each line of standard input is a command: "disconnect" closes every connection, and "delete NAME" deletes a queue.
 */
public class Broker {
    static final int SMALL_BYTES = 10_000;

    record Account(String name, String password, String forbidden) implements ActiveMQSecurityManager2 {
        @Override
        public boolean validateUser(String user, String given) {
            return user == null || user.equals(name) && password.equals(given);
        }

        @Override
        public boolean validateUserAndRole(String user, String given, Set<Role> roles, CheckType type) {
            return validateUser(user, given);
        }

        @Override
        public boolean validateUser(String user, String given, X509Certificate[] certificates) {
            return validateUser(user, given);
        }

        @Override
        public boolean validateUserAndRole(String user, String given, Set<Role> roles, CheckType type, String address, RemotingConnection connection) {
            return validateUser(user, given) && !address.endsWith(forbidden);
        }
    }

    public static void main(String[] args) throws Exception {
        System.setProperty("org.slf4j.simpleLogger.log.org.apache.activemq.audit", "off");
        var config = new ConfigurationImpl();
        config.setBrokerInstance(new File(args[0]));
        config.setJournalType(JournalType.NIO).setJMXManagementEnabled(false).setMaxDiskUsage(-1)
            .addAcceptorConfiguration("plain", args[1]).addAcceptorConfiguration("tls", args[2])
            .addAddressConfiguration(new CoreAddressConfiguration().setName(args[5]).addRoutingType(RoutingType.MULTICAST));
        for (String queue : List.of(args).subList(10, args.length)) {
            String dead = queue + args[6];
            var settings = new AddressSettings().setDeadLetterAddress(SimpleString.of(dead));
            if (queue.endsWith(args[7])) {
                settings.setMaxSizeBytes(SMALL_BYTES).setAddressFullMessagePolicy(AddressFullMessagePolicy.FAIL);
            } else if (queue.endsWith(args[8])) {
                settings.setMaxSizeBytes(SMALL_BYTES).setAddressFullMessagePolicy(AddressFullMessagePolicy.BLOCK);
            }
            config.addQueueConfiguration(QueueConfiguration.of(queue).setRoutingType(RoutingType.ANYCAST))
                .addQueueConfiguration(QueueConfiguration.of(dead).setRoutingType(RoutingType.ANYCAST))
                .addAddressSetting(queue, settings);
        }
        ActiveMQServer server = ActiveMQServers.newActiveMQServer(config, null, new Account(args[3], args[4], args[9]), true);
        server.start();
        if (!server.isActive()) {
            System.exit(1);
        }
        Runtime.getRuntime().addShutdownHook(new Thread(() -> {
            try {
                server.stop();
            } catch (Exception e) {
                e.printStackTrace();
            }
        }));
        System.out.println("ready to serve");

        // A test that times out runs no cleanup, but its end of our standard input still closes.
        var in = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = in.readLine()) != null; ) {
            if (line.startsWith("delete ")) {
                String queue = line.substring("delete ".length());
                server.destroyQueue(SimpleString.of(queue), null, false, true);
                System.out.println("deleted " + queue);
            } else {
                server.getRemotingService().getConnections().forEach(connection -> connection.disconnect(false));
            }
        }
        Runtime.getRuntime().halt(1);
    }
}
