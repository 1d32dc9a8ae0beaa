package kafka

import (
	"cmp"
	"math"
	"regexp"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

func (r *reader) consumer(c *Config) {
	c.MaxPollRecords = int(r.number("max.poll.records", 500, 1, math.MaxInt32))
	c.AutoCreateTopics = r.boolean("allow.auto.create.topics", true)
	c.FetchMaxBytes = r.number("fetch.max.bytes", 50*mebibyte, 1, maxWireBytes-usualWireBytes)
	c.FetchPartitionBytes = r.number("max.partition.fetch.bytes", mebibyte, 1, math.MaxInt32)
	minBytes := r.number("fetch.min.bytes", 1, 0, math.MaxInt32)
	maxWait := int32(500)
	if minBytes <= 1 {
		// The broker answers as soon as there is a record, so a longer wait delays nothing, and an idle task asks less often.
		maxWait = 2000
	}
	c.add(
		kgo.FetchMinBytes(minBytes),
		kgo.FetchMaxBytes(c.FetchMaxBytes),
		// A broker goes past the limit rather than hold back a large first batch.
		kgo.BrokerMaxReadBytes(c.FetchMaxBytes+usualWireBytes),
		kgo.FetchMaxPartitionBytes(c.FetchPartitionBytes),
		kgo.FetchMaxWait(r.millis("fetch.max.wait.ms", maxWait, 10, math.MaxInt32)),
		kgo.Rack(r.text("client.rack")),
	)
	// Java reads uncommitted records by default. Ferrule does not, because a sink would act on transactions that are aborted.
	c.ReadCommitted = r.choice("isolation.level", "read_committed", "read_uncommitted") == "read_committed"
	if c.ReadCommitted {
		c.add(kgo.FetchIsolationLevel(kgo.ReadCommitted()))
	}
	if !r.boolean("check.crcs", true) {
		c.add(kgo.DisableFetchCRCValidation())
	}
	r.offsetReset(c)
	r.group(c)
}

// An OffsetReset says where a consumer starts in a partition that has no committed offset. The zero value is the earliest offset.
type OffsetReset struct {
	Latest   bool
	Fail     bool          // auto.offset.reset=none
	Lookback time.Duration // by_duration, or 0
}

func (r *reader) offsetReset(c *Config) {
	const name = "auto.offset.reset"
	switch text := strings.ToLower(r.text(name)); text {
	case "", "earliest":
	case "latest":
		c.Reset.Latest = true
	case "none":
		c.Reset.Fail = true
	default:
		d, ok := lookback(text)
		if !ok {
			r.errorf(name, "%q is not one of earliest, latest, none, by_duration:PnDTnHnMnS", r.text(name))
		}
		c.Reset = OffsetReset{Lookback: d, Latest: d == 0}
	}
}

var byDuration = regexp.MustCompile(`^by_duration:p(?:(\d{1,4})d)?(?:t(\d+h)?(\d+m)?(\d+(?:\.\d+)?s)?)?$`)

// lookback reads "by_duration:" and an ISO 8601 duration, in lower case.
func lookback(text string) (time.Duration, bool) {
	m := byDuration.FindStringSubmatch(text)
	if m == nil || strings.Join(m[1:], "") == "" {
		return 0, false
	}
	// Go's durations have no days, so they go in as hours, 24 times over.
	d, err := time.ParseDuration(strings.Repeat(cmp.Or(m[1], "0")+"h", 24) + m[2] + m[3] + m[4])
	return d, err == nil
}

func (r *reader) group(c *Config) {
	c.Group, c.instanceID = r.text("group.id"), r.text("group.instance.id")
	if r.boolean("enable.auto.commit", false) {
		r.warnf("enable.auto.commit", "ignored: it would commit records that are not yet delivered, and a crash would lose them")
	}

	session := r.millis("session.timeout.ms", 45_000, 100, math.MaxInt32)
	heartbeat := r.millis("heartbeat.interval.ms", int32(min(3000, session.Milliseconds()/10)), 1, math.MaxInt32)
	if heartbeat >= session {
		r.errorf("heartbeat.interval.ms", "must be less than session.timeout.ms, which is %d", session.Milliseconds())
	}
	c.add(
		kgo.SessionTimeout(session),
		kgo.HeartbeatInterval(heartbeat),
		kgo.RebalanceTimeout(r.millis("max.poll.interval.ms", 5*minute, 100, math.MaxInt32)),
	)

	balancers := r.balancers()
	remote := kgo.StickyBalancer() // franz-go asks the broker for "uniform" in its place
	if r.choice("group.remote.assignor", "uniform", "range") == "range" {
		remote = kgo.RangeBalancer()
	}
	c.ServerAssigns = r.choice("group.protocol", "classic", "consumer") == "consumer"
	if c.ServerAssigns {
		balancers = []kgo.GroupBalancer{remote}
		c.add(kgo.ServerSideBalancer())
	}
	c.add(kgo.Balancers(balancers...))
}

func (r *reader) balancers() []kgo.GroupBalancer {
	const name = "partition.assignment.strategy"
	var balancers []kgo.GroupBalancer
	for _, class := range r.list(name) {
		switch strings.TrimPrefix(class, "org.apache.kafka.clients.consumer.") {
		case "RangeAssignor":
			balancers = append(balancers, kgo.RangeBalancer())
		case "RoundRobinAssignor":
			balancers = append(balancers, kgo.RoundRobinBalancer())
		case "StickyAssignor":
			balancers = append(balancers, kgo.StickyBalancer())
		case "CooperativeStickyAssignor":
			balancers = append(balancers, kgo.CooperativeStickyBalancer())
		default:
			r.errorf(name, "%q is not one of RangeAssignor, RoundRobinAssignor, StickyAssignor, CooperativeStickyAssignor", class)
		}
	}
	if len(balancers) == 0 {
		return []kgo.GroupBalancer{kgo.RangeBalancer(), kgo.CooperativeStickyBalancer()}
	}
	return balancers
}
