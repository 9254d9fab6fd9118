//! Consumer groups.

use super::{CALM_FROM, Case};

impl Case {
    pub(super) fn group(&mut self, name: &str, consumers: u64, shares_sink: bool) {
        if !shares_sink && !self.is_chain && self.one_in(10) {
            return self.framework(name, consumers);
        }
        let (workers, java) = (self.pick(&[1, 1, 1, 2, 8, 8]), !self.one_in(3));
        line!(self, "[groups.{name}]\nconsumers = {consumers}\nworkers = {workers}");
        line!(self, "client = {:?}", if java { "java" } else { "librdkafka" });
        if self.is_chain || self.one_in(10) {
            line!(self, "topics = ['orders', 'v2']");
        }
        self.handler(workers);
        self.membership(consumers, java);
        self.fetching(java);
        let commit = self.commit(java, workers);
        if workers > 1 {
            self.pool(commit);
        }
        if java && (workers == 1 || commit == "after_batch") {
            self.maybe(8, "batch_time = '1ms'");
        }
        if shares_sink {
            line!(self, "effects = 'ledger'");
        }
        // Groups that share a sink must agree on its kind.
        let sinks = ["plain", "plain", "plain", "idempotent", "versioned", "transactional"];
        let sink =
            if shares_sink { sinks[self.partitions as usize % 6] } else { self.pick(&sinks) };
        // A group that emits in transactions can commit only finished work.
        let sink = match (self.is_chain, matches!(commit, "watermark" | "after_batch")) {
            (true, true) if !shares_sink && !self.one_in(3) => "transactional",
            (true, false) if sink == "transactional" => "plain",
            _ => sink,
        };
        line!(self, "sink = {sink:?}");
        // librdkafka would then wait for a whole transaction after each record.
        self.drains &= java || sink != "transactional" || commit != "after_batch";
        if !shares_sink && self.one_in(5) {
            let by = self.pick(&["tenant_id", "tenant_id", "order_id", "none"]);
            line!(self, "ordered_by = {by:?}");
            // A pool that keeps no order emits in none, which the next stage can see.
            self.keeps_order &=
                by == "order_id" || by == "none" && (workers == 1 || !self.is_chain);
        }
        self.failures();
        self.mishaps();
        if self.maybe(6, "config.offsets.retention.minutes = '1s'") {
            line!(self, "config.offsets.retention.check.interval.ms = 400");
            (self.keeps_order, self.drains) = (false, false);
        }
    }

    /// A group that leaves its way of working to a framework.
    fn framework(&mut self, name: &str, consumers: u64) {
        let (client, own) = self.pick(&[
            ("spring", ""),
            ("spring", "config.spring.kafka.listener.ack-mode = 'record'"),
            ("spring", "config.spring.kafka.listener = { ack-mode = 'time', ack-time = 700 }"),
            ("streams", "config.commit.interval.ms = 3000"),
            ("streams", "config.processing.guarantee = 'exactly_once_v2'"),
            ("connect", "config.offset.flush.interval.ms = 3000"),
            ("connect", "assignment = 'cooperative_sticky'"),
            ("sarama", ""),
            ("sarama", "config.ChannelBufferSize = 4"),
        ]);
        line!(self, "[groups.{name}]\nconsumers = {consumers}\nclient = {client:?}\n{own}");
        self.handler(1);
        self.short_session(if client == "connect" { "config.consumer" } else { "config" });
        line!(self, "config.auto.offset.reset = 'earliest'");
        self.drains = false;
        self.failures();
        self.mishaps();
    }

    fn short_session(&mut self, prefix: &str) {
        line!(self, "{prefix}.session.timeout.ms = 2000\n{prefix}.heartbeat.interval.ms = 300");
        let mut timers = vec!["group.min.session.timeout", "group.max.session.timeout"];
        if prefix == "config.group.consumer" {
            timers =
                vec!["group.consumer.min.session.timeout", "group.consumer.max.session.timeout"];
            line!(self, "{prefix}.min.heartbeat.interval.ms = 300");
            line!(self, "{prefix}.max.heartbeat.interval.ms = 300");
        }
        timers.into_iter().for_each(|timer| line!(self, "config.{timer}.ms = 2000"));
    }

    pub(super) fn handler(&mut self, workers: u32) {
        if self.one_in(15) {
            let usual = "min = '100us', p50 = '1ms', p75 = '1500us', p90 = '2ms', p95 = '3ms'";
            return line!(self, "service = {{ {usual}, p99 = '5ms', p999 = '9ms', max = '50ms' }}");
        }
        // A slow handler makes polls bunch up, and a pool's records overlap.
        let (slow_in, capacity) = if workers > 1 { (2, 120 / workers) } else { (3, 60) };
        if self.maybe(slow_in, &format!("capacity = {capacity}")) {
            self.drains = false;
        } else {
            self.one_of(&["capacity = 700", "capacity = 700", "handler_time = '1250us'"]);
        }
        let shapes = ["'fixed'", "'exponential'", "'exponential'", "'lognormal'"];
        let shape = if self.one_in(15) { "{ lognormal = 0.5 }" } else { self.pick(&shapes) };
        line!(self, "service = {shape}");
    }

    fn membership(&mut self, consumers: u64, java: bool) {
        let assignors = ["range", "round_robin", "sticky", "cooperative_sticky", "uniform"];
        let assignor = if self.one_in(15) { "manual" } else { self.pick(&assignors) };
        let assignor = if assignor == "sticky" && !java { "cooperative_sticky" } else { assignor };
        match assignor {
            "manual" => line!(self, "assignment = {}", self.dealt(consumers)),
            "range" if self.maybe(6, "config.partition.assignment.strategy = 'range'") => {}
            "uniform" if self.maybe(4, "config.group.protocol = 'consumer'") => self.one_of(&[
                "config.group.remote.assignor = 'range'",
                "config.group.consumer.assignors = 'range'",
            ]),
            _ => line!(self, "assignment = {assignor:?}"),
        }
        let mut is_static = self.maybe(20, "config.group.instance.id = 'pod'");
        if !is_static {
            is_static = self.one_in(4);
            line!(self, "static_members = {is_static}");
        }
        // A crashed member's successor dies if it comes early.
        self.drains &= !(is_static && assignor == "uniform");
        let prefix = if assignor == "uniform" { "config.group.consumer" } else { "config" };
        self.short_session(prefix);
        // Under the longer limit the engine can tell that no poll overruns, and keeps less history.
        if self.maybe(2, "config.max.poll.interval.ms = 300_000") {
            self.drains = false;
        } else {
            line!(self, "config.max.poll.interval.ms = 3000");
        }
        if assignor != "manual" {
            self.maybe(3, "revoke_time = '120ms'");
            self.maybe(3, "assign_time = '200ms'");
        }
        if assignor == "uniform" {
            self.maybe(3, "config.group.consumer.assignment.interval.ms = 400");
        }
        self.maybe(8, "config.group.initial.rebalance.delay.ms = 200");
        let refresh = if java { "metadata.max.age" } else { "topic.metadata.refresh.interval" };
        line!(self, "config.{refresh}.ms = 2000");
    }

    /// A manual assignment that deals every partition to so many consumers in turn.
    pub(super) fn dealt(&self, consumers: u64) -> String {
        let orders = (0..self.partitions).map(|partition| format!("orders:{partition}"));
        let all: Vec<_> = orders.chain((0..3).map(|partition| format!("v2:{partition}"))).collect();
        let share = |first| Vec::from_iter(all.iter().skip(first).step_by(consumers as usize));
        format!("{:?}", Vec::from_iter((0..consumers as usize).map(share)))
    }

    fn fetching(&mut self, java: bool) {
        if self.one_in(4) {
            self.lossless = false;
        } else {
            line!(self, "config.auto.offset.reset = 'earliest'");
        }
        if !java {
            line!(self, "config.message.max.bytes = 3000");
        }
        self.maybe(10, "config.fetch.max.bytes = 3000");
        self.maybe(6, "config.fetch.min.bytes = 2500\nconfig.fetch.max.wait.ms = 40");
        if java {
            self.maybe(3, "config.max.poll.records = 20\nconfig.max.partition.fetch.bytes = 8000");
        } else if self.one_in(3) {
            line!(self, "config.fetch.queue.backoff.ms = {}", self.pick(&[20, 20, 0]));
            self.one_of(&[
                "config.queued.min.messages = 50",
                "config.queued.min.messages = 1",
                "config.queued.max.messages.kbytes = 9",
            ]);
        }
    }

    /// Returns the way of committing.
    fn commit(&mut self, java: bool, workers: u32) -> &'static str {
        let safe = ["auto", "auto", "watermark", "watermark", "after_batch"];
        let commit = if self.one_in(4) {
            self.pick(&["before_batch", "highest_done"])
        } else {
            self.pick(&safe)
        };
        line!(self, "commit = {commit:?}");
        if commit == "auto" && self.maybe(6, "config.enable.auto.commit = true") {
            line!(self, "config.auto.commit.interval.ms = {}", self.pick(&[700, 700, 0]));
        } else if !commit.ends_with("batch") {
            line!(self, "commit_interval = {:?}", self.pick(&["0s", "300ms", "300ms", "2s", "2s"]));
        }
        if commit == "watermark" && !java {
            self.maybe(4, "config.enable.auto.offset.store = false");
        }
        self.skips |= !(matches!(commit, "watermark" | "after_batch")
            || commit == "auto" && java && workers == 1);
        self.lossless &= !self.skips;
        self.keeps_order &= self.lossless;
        // A poll of librdkafka's is one record, so each would wait for a commit of its own.
        self.drains &= java || !commit.ends_with("batch") || !self.text.contains("\"7ms\"");
        commit
    }

    fn pool(&mut self, commit: &str) {
        let dispatch = self.pick(&["ordered", "ordered", "partition", "locked", "unordered"]);
        line!(self, "dispatch = {dispatch:?}\nmax_in_flight = {}", self.pick(&[8, 1000]));
        self.keeps_order &= matches!(dispatch, "ordered" | "partition");
        // The next owner cannot replay an orphan that compaction has removed, and so overtakes it.
        self.keeps_order &= !self.text.contains("cleanup.policy");
        if self.one_in(4) {
            let by = self.pick(&["order_id", "tenant_id", "none"]);
            line!(self, "dispatch_by = {by:?}");
            self.keeps_order &= by != "none";
        }
        if commit == "watermark" {
            self.maybe(3, "max_uncommitted = 10");
        }
    }

    fn failures(&mut self) {
        if !self.maybe(5, "failures.rate = 0.02") {
            return;
        }
        let via = self.pick(&["in_place", "topic"]);
        let backoff = if via == "topic" { self.pick(&["5ms", "900ms"]) } else { "5ms" };
        line!(self, "failures.via = {via:?}\nfailures.backoff = {backoff:?}");
        self.maybe(3, "failures.backoff_factor = 2\nfailures.max_backoff = '1s'");
        let poison = self.maybe(2, "failures.poison = 0.01")
            | self.maybe(
                5,
                "failures.poison_offsets = { topic = 'orders', partition = 0, offset = 9 }",
            );
        let forever = self.one_in(if poison { 8 } else { 2 });
        line!(
            self,
            "failures.retries = {}",
            if forever { "'forever'" } else { self.pick(&["0", "2"]) }
        );
        self.keeps_order &= via == "in_place" && forever && !poison;
        self.drains &= !(poison && forever);
    }

    pub(super) fn mishaps(&mut self) {
        if self
            .maybe(5, &format!("random_crashes.every = '3s'\nrandom_crashes.until = '{CALM_FROM}'"))
        {
            line!(self, "random_crashes.restart_after = {:?}", self.pick(&["100ms", "2500ms"]));
            self.maybe(4, "random_crashes.from = '4s'");
        }
        self.maybe(8, "downstream = 'db'");
        self.maybe(15, "delivery_delay = '3ms'");
        if self.one_in(20) {
            let (every, time) = self.pick(&[("2s", "50ms"), ("100ms", "1ms"), ("900ms", "20ms")]);
            line!(self, "pauses = {{ every = {every:?}, time = {time:?} }}");
        }
        self.maybe(20, "tenant_costs.acme = 1.3\nslow_consumers.0 = 1.2");
        self.drains &= !self.maybe(20, "stalls = { chance = 0.002, time = '4s' }");
        if self.one_in(10) {
            let limit = self.pick(&["", "buffer = 5", "timeout = '200ms'"]);
            line!(self, "merger = {{ {limit} }}");
            self.keeps_order &= limit.is_empty();
        }
        if self.maybe(15, "autoscaler.max = 6\nautoscaler.startup_time = '1s'") {
            self.drains = false;
            self.one_of(&["autoscaler.min = 1", "autoscaler.activation_lag_threshold = 30"]);
            self.maybe(2, "autoscaler.lag_threshold = 40");
            self.maybe(3, "autoscaler.exclude_persistent_lag = true");
            self.one_of(&[
                "autoscaler.allow_idle_consumers = true",
                "autoscaler.limit_to_partitions_with_lag = true",
                "autoscaler.ensure_even_distribution = true",
                "",
            ]);
        }
    }
}
