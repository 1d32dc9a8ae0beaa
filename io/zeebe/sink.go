package zeebe

import (
	"math"
	"slices"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/auth/oauth"
	"github.com/ferrule-connect/ferrule/internal/zeebewire"
)

const (
	mapper     = "message.mapper"
	defaultTTL = "message.timeToLive.default"
)

func sinkClass(tokens *oauth.Pool) connector.Class {
	return connector.Class{
		Names:         []string{"io.zeebe.kafka.connect.ZeebeSinkConnector", "ZeebeSinkConnector", "ZeebeSink"},
		Doc:           "Publishes each record as a message to Zeebe, self-managed or in Camunda SaaS.",
		NewSink:       func(c connector.Config) (connector.Sink, error) { return newSink(c, tokens) },
		PluginSetting: mapper,
		Settings: slices.Concat(connectionSettings, []abi.Setting{
			{Name: maxInFlight, Type: abi.TypeInt, Default: "64", Min: 1, Max: 4096,
				Doc: "The most requests that one task has open at once. A correlation key never has more than one."},
			{Name: maxMessageSize, Type: abi.TypeInt, Default: "4194304", Min: 1, Max: math.MaxInt32,
				Doc: "The largest request, in bytes. A larger one is not sent, and is its record's error. Keep it at or under the gateway's limit."},
			{Name: mapper, Default: "ferrule.ZeebeMapper", Doc: "The type name of the plugin that turns a record into a message."},
			{Name: defaultTTL, Type: abi.TypeInt, Default: "3600000", Max: math.MaxInt64,
				Doc: "How many milliseconds Zeebe buffers a message whose record gives no time to live. 0 switches off buffering, and with it deduplication."},
		}),
	}
}

// A sink holds a validated config.
type sink struct {
	to          *connection
	tenantField []byte
	timeToLive  int64
	maxSize     int
}

func newSink(given connector.Config, tokens *oauth.Pool) (connector.Sink, error) {
	c := &config{settings: given.Settings}
	to := c.readConnection(tokens, "publish messages")
	if err := c.problems.Hand("", given.Warn); err != nil {
		return nil, err
	}
	return &sink{
		to:          to,
		tenantField: zeebewire.EncodeString(zeebewire.MessageTenant, to.tenant),
		timeToLive:  c.settings.Int(defaultTTL),
		maxSize:     int(c.settings.Int(maxMessageSize)),
	}, nil
}

func (s *sink) Plan() connector.SinkPlan {
	return connector.SinkPlan{Label: "zeebe", InFlight: s.to.inFlight, Batch: 1, NeedsIncarnation: true}
}

func (s *sink) Open(task connector.Task) (connector.Writer, error) {
	client, err := s.to.newClient(task.Log)
	if err != nil {
		return nil, err
	}
	return &writer{client: client}, nil
}
