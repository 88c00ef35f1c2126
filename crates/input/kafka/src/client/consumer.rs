use std::time::Duration;

use headwater_model::Timestamp;
use rdkafka::consumer::{BaseConsumer, Consumer as _, ConsumerContext};
use rdkafka::error::{KafkaError, RDKafkaErrorCode};
use rdkafka::{ClientContext, Message, Offset, TopicPartitionList};

use super::properties::{Complaint, create, in_words};
use super::{Edge, Event, Offsets};
use crate::Topic;

const PATIENCE: Duration = Duration::from_secs(3);
const NANOS_PER_MILLI: i64 = 1_000_000;
/// What librdkafka keeps for each message that it has fetched, beside the message.
const MESSAGE_OVERHEAD: usize = 512;

impl ClientContext for Complaint {
    fn error(&self, error: KafkaError, reason: &str) {
        self.note(&error, reason);
    }
}

impl ConsumerContext for Complaint {}

/// Reads partitions of one topic from given offsets. It has three threads, and one more for each broker.
pub(crate) struct Consumer {
    client: BaseConsumer<Complaint>,
    topic: String,
}

impl Consumer {
    /// It stops fetching while a quarter of `prefetch` waits to be polled. The rest is room for unpacking.
    pub(crate) fn new(topic: &Topic, prefetch: usize) -> Result<Self, String> {
        // An answer is unpacked whole, and each broker may be giving one, so answers are kept to a small share.
        let answer = (prefetch / 32).to_string();
        let fixed = [
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("enable.partition.eof", "true"),
            // Otherwise the client could pass over messages.
            ("auto.offset.reset", "error"),
            ("check.crcs", "false"),
            ("queued.max.messages.kbytes", &(prefetch / 4 / 1024).to_string()),
            ("queued.min.messages", &(prefetch / 4 / MESSAGE_OVERHEAD).to_string()),
            ("fetch.max.bytes", &answer),
            ("max.partition.fetch.bytes", &answer),
            ("message.max.bytes", &answer),
            ("fetch.queue.backoff.ms", "5"),
            // Asking where partitions end waits behind a fetch on the same connection.
            ("fetch.wait.max.ms", "100"),
        ];
        // librdkafka assigns nothing without a group's name. The group is never joined, and is told no offsets.
        let client = create(topic, &[("group.id", "headwater")], &fixed, Complaint::default())?;
        Ok(Self { client, topic: topic.name.clone() })
    }

    pub(crate) fn count_partitions(&self) -> Result<i32, String> {
        let metadata = self.checked(self.client.fetch_metadata(Some(&self.topic), PATIENCE))?;
        let topic = metadata.topics().first().ok_or("the broker did not describe the topic")?;
        match topic.error().map(RDKafkaErrorCode::from) {
            Some(RDKafkaErrorCode::UnknownTopicOrPartition) => Err(format!("there is no topic {}", self.topic)),
            Some(error) => Err(error.to_string()),
            None => topic.partitions().len().try_into().map_err(|_| "the topic has too many partitions".into()),
        }
    }

    pub(crate) fn cluster(&self) -> Result<String, String> {
        self.client.client().fetch_cluster_id(PATIENCE).ok_or_else(|| "the broker did not name its cluster".into())
    }

    /// Only [`Edge::At`] can leave a partition out.
    pub(crate) fn find(&self, partitions: impl Iterator<Item = i32>, edge: Edge) -> Result<Offsets, String> {
        let wanted = match edge {
            Edge::Oldest => Offset::Beginning,
            Edge::End => Offset::End,
            Edge::At(time) => Offset::Offset(time.0.max(0) / NANOS_PER_MILLI),
        };
        let list = self.list(partitions.map(|partition| (partition, wanted)))?;
        let count = list.count();
        if count == 0 {
            return Ok(Offsets::new());
        }
        let list = self.checked(self.client.offsets_for_times(list, PATIENCE))?;
        list.elements().iter().try_for_each(|element| element.error()).map_err(|error| in_words(&error))?;
        let found = offsets_in(&list);
        match found.len() == count || matches!(edge, Edge::At(_)) {
            true => Ok(found),
            false => Err("a partition's leader did not tell its offsets".into()),
        }
    }

    pub(crate) fn assign(&self, offsets: &Offsets) -> Result<(), String> {
        let list = self.list(offsets.iter().map(|(partition, offset)| (*partition, Offset::Offset(*offset))))?;
        self.client.assign(&list).map_err(|error| in_words(&error))
    }

    /// The offsets after what has been polled, and after the markers of transactions, which are never shown.
    pub(crate) fn passed(&self) -> Offsets {
        self.client.position().map(|list| offsets_in(&list)).unwrap_or_default()
    }

    /// Shows the next event to `take`. The client mends its connections by itself, so their errors are no events.
    pub(crate) fn poll<T>(&self, wait: Duration, take: impl FnOnce(Event) -> T) -> Option<T> {
        use RDKafkaErrorCode::*;
        let polled = self.client.poll(wait)?;
        let event = match &polled {
            Ok(message) => Event::Message {
                partition: message.partition(),
                offset: message.offset(),
                time: message.timestamp().to_millis().and_then(|it| it.checked_mul(NANOS_PER_MILLI)).map(Timestamp),
                value: message.payload().unwrap_or_default(),
            },
            Err(KafkaError::PartitionEOF(partition)) => Event::End(*partition),
            Err(error @ KafkaError::MessageConsumption(code)) => match code {
                NotImplemented => {
                    Event::Undecodable("some messages are compressed in a way that this build cannot read".into())
                }
                BadCompression | BadMessage => Event::Undecodable(in_words(error)),
                AutoOffsetReset | OffsetOutOfRange | LogTruncation | TopicAuthorizationFailed => {
                    Event::Stuck(in_words(error))
                }
                _ => return None,
            },
            Err(error) => Event::Stuck(in_words(error)),
        };
        Some(take(event))
    }

    fn list(&self, mut offsets: impl Iterator<Item = (i32, Offset)>) -> Result<TopicPartitionList, String> {
        let mut list = TopicPartitionList::new();
        let added = offsets.try_for_each(|(partition, it)| list.add_partition_offset(&self.topic, partition, it));
        added.map(|()| list).map_err(|error| in_words(&error))
    }

    fn checked<T>(&self, result: Result<T, KafkaError>) -> Result<T, String> {
        const MOST_COMPLAINTS: usize = 64;
        let complaint = self.client.context();
        result.inspect(|_| complaint.forget()).map_err(|error| {
            // Complaints come by polling, which can take no message while nothing is assigned.
            if self.client.assignment().is_ok_and(|assigned| assigned.count() == 0) {
                (0..MOST_COMPLAINTS).for_each(|_| drop(self.client.poll(Duration::ZERO)));
            }
            complaint.explain(&error)
        })
    }
}

fn offsets_in(list: &TopicPartitionList) -> Offsets {
    let elements = list.elements();
    let known = elements.iter().filter_map(|element| match element.offset() {
        Offset::Offset(offset) => Some((element.partition(), offset)),
        _ => None,
    });
    known.collect()
}

#[cfg(test)]
mod tests {
    use std::time::Instant;

    use super::*;
    use crate::{MockCluster, Producer};

    /// What can still be polled once the broker is down is what had been fetched ahead.
    #[test]
    fn an_idle_consumer_fetches_only_a_part_of_its_prefetch() {
        const PREFETCH: usize = 1 << 20;
        const MESSAGE: usize = 16 << 10;
        const WAIT: Duration = Duration::from_secs(1);
        let cluster = MockCluster::new(1).unwrap();
        cluster.create_topic("web", 1, 1).unwrap();
        let topic = Topic { name: "web".into(), brokers: cluster.bootstrap_servers(), properties_file: None };
        let mut producer = Producer::new(&topic, 20 * WAIT).unwrap();
        (0..2 * PREFETCH / MESSAGE).for_each(|_| producer.send("", ("name", ""), &[b'x'; MESSAGE]).unwrap());

        let consumer = Consumer::new(&topic, PREFETCH).unwrap();
        consumer.assign(&[(0, 0)].into()).unwrap();
        let poll = || consumer.poll(WAIT / 100, |event| matches!(event, Event::Message { .. })) == Some(true);
        let began = Instant::now();
        while !poll() {
            assert!(began.elapsed() < 20 * WAIT, "no message came");
        }
        std::thread::sleep(WAIT);
        cluster.broker_down(-1).unwrap();
        let (died, mut ahead) = (Instant::now(), 0);
        while died.elapsed() < WAIT {
            ahead += if poll() { MESSAGE } else { 0 };
        }
        assert!((MESSAGE..=PREFETCH / 2).contains(&ahead), "{ahead} bytes were fetched ahead");
    }
}
