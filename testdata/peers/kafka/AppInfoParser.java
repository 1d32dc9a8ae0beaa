package org.apache.kafka.common.utils;

/** Kafka 4.4 has moved this class. The file connectors of 4.3 still ask it for their version, and for nothing else. */
public class AppInfoParser {
    public static String getVersion() {
        return "4.3.1";
    }
}
