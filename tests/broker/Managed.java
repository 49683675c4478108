import java.util.Map;
import java.util.Set;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses the topic settings that a managed service keeps to itself, without saying which. */
public class Managed implements CreateTopicPolicy {
    private static final Set<String> REFUSED =
        Set.of("segment.bytes", "segment.ms", "min.cleanable.dirty.ratio", "min.insync.replicas");

    public void validate(RequestMetadata topic) {
        if (topic.topic().startsWith("__")) {
            return;
        }
        if (topic.topic().startsWith("banned")
                || topic.configs().keySet().stream().anyMatch(REFUSED::contains)) {
            throw new PolicyViolationException("This service does not allow that.");
        }
    }

    public void configure(Map<String, ?> configs) {}

    public void close() {}
}
