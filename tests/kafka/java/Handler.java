import java.util.concurrent.ThreadLocalRandom;
import java.util.concurrent.locks.LockSupport;
import org.apache.kafka.clients.consumer.ConsumerRecord;

/** Sleeps for each record. What a worker oversleeps comes off its next sleep, so the mean holds. */
final class Handler {
    private final ThreadLocal<Long> oversleptNs = ThreadLocal.withInitial(() -> 0L);
    private final Journal journal;
    private final boolean exponential;
    private volatile long meanNs;

    Handler(Plan.Consuming plan, Journal journal) {
        this.journal = journal;
        exponential = plan.exponential();
        meanNs = plan.handlerNs();
    }

    void setMean(long nanos) {
        meanNs = nanos;
    }

    void handle(ConsumerRecord<?, ?> record) {
        handle(record.partition(), record.offset());
    }

    void handle(int partition, long offset) {
        long began = System.nanoTime();
        long wanted = exponential ? (long) (meanNs * ThreadLocalRandom.current().nextExponential()) : meanNs;
        long due = began + wanted - oversleptNs.get();
        while (System.nanoTime() < due) {
            LockSupport.parkNanos(due - System.nanoTime());
        }
        journal.note("handled", partition, offset, began);
        oversleptNs.set(System.nanoTime() - due);
    }
}
