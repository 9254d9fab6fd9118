import java.util.concurrent.CompletableFuture;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.apache.kafka.common.serialization.StringSerializer;

/** Sends each planned record when it is due, and notes where it landed. Command: start ZERO_NS. */
final class LabProducer {
    private LabProducer() {}

    public static void main(String[] args) throws Exception {
        Plan.Producing plan = Plan.read(args[0], Plan.Producing.class);
        Journal journal = new Journal(plan.journal());
        CompletableFuture<Long> start = new CompletableFuture<>();
        Commands.listen(command -> start.complete(Long.parseLong(command[1])));

        try (var producer = new KafkaProducer<>(plan.config(), new StringSerializer(), new ByteArraySerializer())) {
            producer.send(new ProducerRecord<>(plan.warmUpTopic(), "key", new byte[1])).get();
            producer.partitionsFor(plan.topic());
            journal.note("ready");

            long zero = start.get();
            for (int next = 0; next < plan.sends().size(); next++) {
                int index = next;
                Plan.Send send = plan.sends().get(index);
                while (System.nanoTime() < zero + send.dueNs()) {
                    LockSupport.parkNanos(zero + send.dueNs() - System.nanoTime());
                }
                var record = new ProducerRecord<>(plan.topic(), send.key(), new byte[send.valueBytes()]);
                producer.send(record, (landed, error) -> {
                    if (error != null) {
                        error.printStackTrace();
                        Runtime.getRuntime().halt(1);
                    }
                    journal.note("appended", index, landed.partition(), landed.offset());
                });
            }
        }
    }
}
