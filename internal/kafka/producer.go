package kafka

import (
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

// stickyBytes is how much goes to one partition before records without a key move on, as in Java.
const stickyBytes = 16 << 10

func (r *reader) producer(c *Config) {
	c.AutoCreateTopics = true // Java's producer always asks, and the broker decides
	batchBytes := r.number("max.request.size", mebibyte, 512, maxWireBytes-mebibyte)
	c.MaxRequestSize = int(batchBytes)
	codecs := map[string]kgo.CompressionCodec{
		"none": kgo.NoCompression(), "gzip": kgo.GzipCompression(), "snappy": kgo.SnappyCompression(),
		"lz4": kgo.Lz4Compression(), "zstd": kgo.ZstdCompression(),
	}
	c.compression = []kgo.CompressionCodec{codecs[r.choice("compression.type", "none", "gzip", "snappy", "lz4", "zstd")]}
	c.add(
		kgo.ProducerBatchMaxBytes(batchBytes),
		kgo.BrokerMaxWriteBytes(max(usualWireBytes, batchBytes+mebibyte)),
		kgo.MaxBufferedBytes(int(r.number("buffer.memory", 32*mebibyte, 1, math.MaxInt32))),
		kgo.ProducerLinger(r.millis("linger.ms", 5, 0, minute)),
		kgo.ProduceRequestTimeout(r.requestTimeout()),
		kgo.RecordRetries(int(r.number("retries", math.MaxInt32, 0, math.MaxInt32))),
		// Unless it is set, a record waits out any outage, as in Connect.
		kgo.RecordDeliveryTimeout(r.millis("delivery.timeout.ms", 0, 1000, math.MaxInt32)),
		kgo.RecordPartitioner(ownPartitionFirst{r.partitioner()}),
		kgo.Rack(r.text("client.rack")),
	)
	if r.boolean("partitioner.rack.aware", false) {
		c.add(kgo.RackAwarePartitioning())
	}
	r.acknowledgement(c)
}

func (r *reader) acknowledgement(c *Config) {
	acks := r.choice("acks", "all", "-1", "1", "0")
	idempotent := r.boolean("enable.idempotence", acks != "1")
	switch acks {
	case "0":
		r.warnf("acks", "ignored, using all: with no acknowledgement a lost record would count as delivered")
	case "1":
		c.add(kgo.RequiredAcks(kgo.LeaderAck()))
		if idempotent {
			r.errorf("acks", "must be all when enable.idempotence is true")
		}
	}
	if !idempotent {
		// Without sequence numbers, only a single request in flight keeps retries in order.
		c.add(kgo.DisableIdempotentWrite(), kgo.MaxProduceRequestsInflightPerBroker(1))
	}
}

func (r *reader) partitioner() kgo.Partitioner {
	const name = "partitioner.class"
	adaptive := r.boolean("partitioner.adaptive.partitioning.enable", true)
	byKey := !r.boolean("partitioner.ignore.keys", false)
	switch strings.TrimPrefix(r.text(name), "org.apache.kafka.clients.producer.") {
	case "", "internals.DefaultPartitioner":
	case "UniformStickyPartitioner":
		byKey = false
	case "RoundRobinPartitioner":
		return kgo.RoundRobinPartitioner()
	default:
		r.errorf(name, "Java classes cannot be loaded; leave it unset, or use RoundRobinPartitioner")
	}
	return kgo.UniformBytesPartitioner(stickyBytes, adaptive, byKey, nil) // nil hashes as Java does, by murmur2
}
