package kafka

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// An Owner is the task, or other part of the worker, that a client works for. Every field is optional.
// The functions run on the client's goroutines, several at once. They must not block or close the client.
type Owner struct {
	// Task is added to client.id, since no two tasks may share that.
	Task int
	Log  hclog.Logger
	// Retrying is told of each failure to connect. The client tries again by itself.
	Retrying func(error)
	// Refused is told of each failure to connect that waiting cannot cure. The client may try again
	// forever, while a poll or a write just waits. Denied access to a topic or group comes back from the call instead.
	Refused func(error)
}

// NewClient makes a client, which does not connect yet. It joins no group unless it is given [Config.MemberOptions].
func (c *Config) NewClient(owner Owner, more ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(append(c.options(owner), more...)...)
}

// NewAdmin makes a client for admin requests.
func (c *Config) NewAdmin(owner Owner, more ...kgo.Opt) (*kadm.Client, error) {
	client, err := c.NewClient(owner, more...)
	if err != nil {
		return nil, err
	}
	return kadm.NewClient(client), nil
}

// MemberOptions make a client a task's member of the consumer group.
func (c *Config) MemberOptions(task int) []kgo.Opt {
	if c.Group == "" {
		return nil
	}
	options := []kgo.Opt{kgo.ConsumerGroup(c.Group), kgo.DisableAutoCommit()}
	if id := c.InstanceID(task); id != nil {
		options = append(options, kgo.InstanceID(*id))
	}
	return options
}

// InstanceID returns a task's group.instance.id, or nil if the setting is not given.
func (c *Config) InstanceID(task int) *string {
	if c.instanceID == "" {
		return nil
	}
	return new(c.instanceID + "-" + strconv.Itoa(task))
}

// TaskOf returns the task whose client has this client.id, or 0 if the client is not a task's.
func (c *Config) TaskOf(clientID string) int {
	task, _ := strconv.Atoi(strings.TrimPrefix(clientID, c.id+"-"))
	return task
}

func (c *Config) options(owner Owner) []kgo.Opt {
	options := slices.Concat(c.opts, []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.ClientID(c.id + "-" + strconv.Itoa(owner.Task)),
		kgo.WithHooks(connectHook{owner}),
	})
	if owner.Log != nil {
		options = append(options, kgo.WithLogger(newLogger(owner.Log)))
	}
	if c.compression != nil {
		// Each client writes to the slice that it is given, and tasks make their clients at the same time.
		options = append(options, kgo.ProducerBatchCompression(slices.Clone(c.compression)...))
	}
	if c.AutoCreateTopics {
		options = append(options, kgo.AllowAutoTopicCreation())
	}
	return options
}

// A connectHook tells an owner of each failure to connect.
type connectHook struct{ owner Owner }

// OnBrokerConnect is told the outcome of the dial, the TLS handshake, the first request and the login together.
func (h connectHook) OnBrokerConnect(broker kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err == nil || errors.Is(err, context.Canceled) {
		return
	}
	err = fmt.Errorf("connecting to Kafka at %s: %w", net.JoinHostPort(broker.Host, strconv.Itoa(int(broker.Port))), err)
	if h.owner.Retrying != nil {
		h.owner.Retrying(err)
	}
	if h.owner.Refused != nil && Refused(err) {
		h.owner.Refused(err)
	}
}
