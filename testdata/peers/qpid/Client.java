import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.concurrent.TimeUnit.SECONDS;

import java.io.*;
import java.net.URLDecoder;
import java.util.*;
import org.apache.qpid.protonj2.client.*;
import org.apache.qpid.protonj2.types.*;
import org.apache.qpid.protonj2.types.messaging.*;

/**
 * Sends and takes AMQP messages. Arguments: the user and the password. Each line of standard input is a
 * command in URL-encoded words, and is answered with "ok" and a message in Base64, or with an error:
 *
 * <pre>
 * send HOST:PORT VIRTUAL-HOST ADDRESS COUNT (PLACE=TYPE:TEXT... end)...
 * take HOST:PORT VIRTUAL-HOST ADDRESS
 * </pre>
 */
public class Client {
    static final int PATIENCE = 60, WINDOW = 1000;

    public static void main(String[] args) throws Exception {
        System.setProperty("org.slf4j.simpleLogger.defaultLogLevel", "warn");
        var client = org.apache.qpid.protonj2.client.Client.create();
        var in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line; (line = in.readLine()) != null; ) {
            // Until a word's type is known, each of its characters stands for one byte.
            List<String> words = Arrays.stream(line.split(" ")).map(w -> URLDecoder.decode(w, ISO_8859_1)).toList();
            var options = new ConnectionOptions().user(args[0]).password(args[1]).sendTimeout(PATIENCE, SECONDS);
            if (!words.get(2).isEmpty()) {
                options.virtualHost(words.get(2));
            }
            String[] broker = words.get(1).split(":");
            String answer;
            try (Connection connection = client.connect(broker[0], Integer.parseInt(broker[1]), options)) {
                byte[] message = words.get(0).equals("take") ? take(connection.openReceiver(words.get(3), new ReceiverOptions().creditWindow(0)))
                    : send(connection.openSender(words.get(3)), Integer.parseInt(words.get(4)), words.subList(5, words.size()));
                answer = "ok " + Base64.getEncoder().encodeToString(message);
            } catch (Exception e) {
                answer = e.toString().replace('\n', ' ');
            }
            System.out.println(answer);
        }
        System.exit(0);
    }

    static byte[] take(Receiver receiver) throws Exception {
        var delivery = receiver.addCredit(1).receive(PATIENCE, SECONDS);
        if (delivery == null) {
            throw new IOException("no message came");
        }
        byte[] raw = delivery.rawInputStream().readAllBytes();
        receiver.close();
        return raw;
    }

    static byte[] send(Sender sender, int count, List<String> parts) throws Exception {
        var unconfirmed = new ArrayDeque<Tracker>();
        AdvancedMessage<Object> message = AdvancedMessage.create(), last = null;
        for (int n = 0; n < count; n++) {
            for (String part : parts) {
                if (!part.equals("end")) {
                    add(message, part.replace("{n}", Integer.toString(n)));
                    continue;
                }
                unconfirmed.add(sender.send(message.durable(true)));
                last = message;
                message = AdvancedMessage.create();
                if (unconfirmed.size() > WINDOW) {
                    unconfirmed.remove().awaitAccepted(PATIENCE, SECONDS);
                }
            }
        }
        for (Tracker tracker : unconfirmed) {
            tracker.awaitAccepted(PATIENCE, SECONDS);
        }
        var encoded = last.header(null).annotations(null).encode(null);
        byte[] bare = new byte[encoded.getReadableBytes()];
        encoded.readBytes(bare, 0, bare.length);
        return bare;
    }

    static void add(AdvancedMessage<Object> message, String part) throws Exception {
        String[] placed = part.split("=", 2), typed = placed[1].split(":", 2);
        Object value = value(typed[0], typed[1].getBytes(ISO_8859_1));
        switch (placed[0]) {
            case "id" -> message.messageId(value);
            case "correlation" -> message.correlationId(value);
            case "subject" -> message.subject((String) value);
            case "content-type" -> message.contentType((String) value);
            case "annotation" -> message.annotation("x-opt-history", value);
            case "data" -> message.addBodySection(new Data((Binary) value));
            case "sequence" -> message.addBodySection(new AmqpSequence<>(List.of(value)));
            case "value" -> message.addBodySection(new AmqpValue<>(value));
            default -> message.property(placed[0].substring("app.".length()), value);
        }
    }

    /** Decimals are given as their bits, in hexadecimal. A container holds the text. */
    static Object value(String type, byte[] bytes) {
        String text = new String(bytes, UTF_8);
        return switch (type) {
            case "null" -> null;
            case "string" -> text;
            case "symbol" -> Symbol.valueOf(text);
            case "binary" -> new Binary(bytes);
            case "boolean" -> Boolean.valueOf(text);
            case "char" -> text.charAt(0);
            case "uuid" -> UUID.fromString(text);
            case "timestamp" -> new Date(Long.parseLong(text));
            case "byte" -> Byte.valueOf(text);
            case "short" -> Short.valueOf(text);
            case "int" -> Integer.valueOf(text);
            case "long" -> Long.valueOf(text);
            case "ubyte" -> UnsignedByte.valueOf(text);
            case "ushort" -> UnsignedShort.valueOf(text);
            case "uint" -> UnsignedInteger.valueOf(text);
            case "ulong" -> UnsignedLong.valueOf(text);
            case "float" -> Float.valueOf(text);
            case "double" -> Double.valueOf(text);
            case "decimal32" -> new Decimal32(HexFormat.fromHexDigits(text));
            case "decimal64" -> new Decimal64(HexFormat.fromHexDigitsToLong(text));
            case "decimal128" -> new Decimal128(HexFormat.of().parseHex(text));
            case "list" -> List.of(text);
            case "map" -> Map.of("k", text);
            case "array" -> new String[] {text};
            case "maps" -> new Map<?, ?>[] {Map.of("k", text), Map.of("l", text)};
            default -> throw new IllegalArgumentException("no type " + type);
        };
    }
}
