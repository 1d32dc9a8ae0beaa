import io.camunda.zeebe.client.impl.ZeebeObjectMapper;
import io.camunda.zeebe.client.impl.response.ActivatedJobImpl;
import io.camunda.zeebe.gateway.protocol.GatewayOuterClass.ActivatedJob;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.Base64;

/** Reads a job from each line, as protobuf in base64, and prints the value that the original connector makes of it. */
public class ToJson {
  public static void main(String[] args) throws Exception {
    var mapper = new ZeebeObjectMapper();
    var in = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.US_ASCII));
    for (String line = in.readLine(); line != null; line = in.readLine()) {
      var job = ActivatedJob.parseFrom(Base64.getDecoder().decode(line));
      String json = new ActivatedJobImpl(mapper, job).toJson();
      System.out.writeBytes((json + "\n").getBytes(StandardCharsets.UTF_8));
    }
    System.out.flush();
  }
}
