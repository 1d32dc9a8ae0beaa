import io.camunda.zeebe.client.ZeebeClient;
import java.time.Duration;

/** Activates three jobs at a gateway. It completes the first, fails the second, and locks the third for a day. */
public class Work {
  public static void main(String[] args) {
    try (var client = ZeebeClient.newClientBuilder().applyEnvironmentVariableOverrides(false)
        .gatewayAddress(args[0]).usePlaintext().defaultRequestTimeout(Duration.ofMinutes(1)).build()) {
      var jobs = client.newActivateJobsCommand().jobType("kafka").maxJobsToActivate(3)
          .timeout(Duration.ofMinutes(5)).fetchVariables("a").tenantId("shop").send().join().getJobs();
      for (var job : jobs) {
        System.out.println(job.getTenantId() + " " + job.getVariables());
      }
      client.newCompleteCommand(jobs.get(0)).send().join();
      client.newFailCommand(jobs.get(1)).retries(0).errorMessage("on purpose").send().join();
      client.newUpdateTimeoutCommand(jobs.get(2)).timeout(Duration.ofDays(1)).send().join();
    }
  }
}
