import java.io.*;
import java.util.*;
import org.apache.activemq.artemis.api.core.*;
import org.apache.activemq.artemis.core.config.CoreAddressConfiguration;
import org.apache.activemq.artemis.core.config.impl.ConfigurationImpl;
import org.apache.activemq.artemis.core.security.*;
import org.apache.activemq.artemis.core.server.*;
import org.apache.activemq.artemis.core.settings.impl.AddressSettings;
import org.apache.activemq.artemis.spi.core.security.ActiveMQSecurityManager;

/**
 * Runs ActiveMQ Artemis. Arguments: the data folder, two acceptors' URLs, the user, the password, a topic, what
 * ends a dead letter queue's name, and the queues. At each line of standard input it closes every connection.
 */
public class Broker {
    record Account(String name, String password) implements ActiveMQSecurityManager {
        @Override
        public boolean validateUser(String user, String given) {
            return user == null || user.equals(name) && password.equals(given);
        }

        @Override
        public boolean validateUserAndRole(String user, String given, Set<Role> roles, CheckType type) {
            return validateUser(user, given);
        }
    }

    public static void main(String[] args) throws Exception {
        System.setProperty("org.slf4j.simpleLogger.log.org.apache.activemq.audit", "off");
        var config = new ConfigurationImpl();
        config.setBrokerInstance(new File(args[0]));
        config.setJournalType(JournalType.NIO).setJMXManagementEnabled(false).setMaxDiskUsage(-1)
            .addAcceptorConfiguration("plain", args[1]).addAcceptorConfiguration("tls", args[2])
            .addAddressConfiguration(new CoreAddressConfiguration().setName(args[5]).addRoutingType(RoutingType.MULTICAST));
        for (String queue : List.of(args).subList(7, args.length)) {
            String dead = queue + args[6];
            config.addQueueConfiguration(QueueConfiguration.of(queue).setRoutingType(RoutingType.ANYCAST))
                .addQueueConfiguration(QueueConfiguration.of(dead).setRoutingType(RoutingType.ANYCAST))
                .addAddressSetting(queue, new AddressSettings().setDeadLetterAddress(SimpleString.of(dead)));
        }
        ActiveMQServer server = ActiveMQServers.newActiveMQServer(config, null, new Account(args[3], args[4]), true);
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
        for (var in = new BufferedReader(new InputStreamReader(System.in)); in.readLine() != null; ) {
            server.getRemotingService().getConnections().forEach(connection -> connection.disconnect(false));
        }
        Runtime.getRuntime().halt(1);
    }
}
