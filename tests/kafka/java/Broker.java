import kafka.Kafka;
import kafka.tools.StorageTool;
import org.apache.kafka.common.Uuid;

/** Formats storage and runs Kafka. Argument: the server's properties file. */
final class Broker {
    private Broker() {}

    public static void main(String[] args) {
        Commands.listen(command -> {});
        String[] format = {"format", "--config", args[0], "--cluster-id=" + Uuid.randomUuid()};
        if (StorageTool.execute(format, System.err) != 0) {
            System.exit(1);
        }
        Kafka.main(args);
    }
}
