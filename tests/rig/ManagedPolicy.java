import java.util.List;
import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/**
 * Refuses the settings that managed services do, for topics whose names begin with "managed", and
 * records of over 8 MiB for those that begin with "capped".
 */
public final class ManagedPolicy implements CreateTopicPolicy {
  private static final List<String> REFUSED =
      List.of(
          "compression.type",
          "delete.retention.ms",
          "max.compaction.lag.ms",
          "max.message.bytes",
          "min.insync.replicas",
          "segment.ms",
          "unclean.leader.election.enable");

  @Override
  public void validate(RequestMetadata request) {
    if (request.topic().startsWith("managed")
        && REFUSED.stream().anyMatch(request.configs()::containsKey)) {
      throw new PolicyViolationException("This service does not allow that setting");
    }
    if (request.topic().startsWith("capped")
        && Integer.parseInt(request.configs().getOrDefault("max.message.bytes", "0")) > 8 << 20) {
      throw new PolicyViolationException("This service does not allow records of that size");
    }
  }

  @Override
  public void configure(Map<String, ?> settings) {}

  @Override
  public void close() {}
}
