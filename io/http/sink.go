package http

import (
	"bytes"
	"cmp"
	"encoding/json"
	"hash/maphash"
	"net/http"
	"strconv"

	"github.com/ferrule-connect/ferrule/abi"
	"github.com/ferrule-connect/ferrule/host/connector"
	"github.com/ferrule-connect/ferrule/internal/httpapi"
)

const (
	// maxBatchRecords is the most records in one request, whatever a plugin asks for.
	maxBatchRecords   = 100_000
	defaultBatchBytes = 4 << 20
	// nodesInFlight is the default for a config that is written for Confluent's Elasticsearch sink.
	nodesInFlight = 5
)

type sink struct {
	api      *httpapi.Config
	maxDepth int
	// lanes has a name for each request that may be in flight. A key always goes to the same lane.
	lanes []string
	seed  maphash.Seed
	// isDryRun makes each message keep what `ferrule try` prints.
	isDryRun bool
}

// A message is the request for one record. It also keeps what is known of its outcome,
// so that a retry, or the host's search for a refused record, sends only what is still open.
type message struct {
	request httpapi.Request
	plugin  connector.Plugin // that has made it
	key     uint64           // the hash of what orders it
	shown   *httpapi.Shown   // nil outside a dry run

	// sentBelow is [abi.Judgement.SentBelow], and wasSent says that this task may have delivered the message.
	sentBelow int64
	wasSent   bool
	failures  int // that were temporary
	isDone    bool
	refusal   error
}

func newSink(c connector.Config) (connector.Sink, error) {
	api, err := parseAPI(c)
	inFlight := c.Settings.Int(inFlightSetting)
	if inFlight == 0 && api.URLSetting == httpapi.NodesSetting {
		inFlight = nodesInFlight
	}
	s := &sink{api: api, maxDepth: c.MaxDepth, seed: maphash.MakeSeed(), isDryRun: c.DryRun}
	for i := range max(inFlight, 1) {
		s.lanes = append(s.lanes, strconv.FormatInt(i, 10))
	}
	return s, err
}

func (s *sink) Plan() connector.SinkPlan {
	return connector.SinkPlan{Label: "http", InFlight: len(s.lanes), Batch: maxBatchRecords, Joins: joins, NeedsIncarnation: true}
}

func (s *sink) Prepare(r *connector.Record) (connector.Message, error) {
	asked := abi.DecodeRequest(r.Value.Value)
	request, err := s.api.NewRequest(&asked, http.MethodPost)
	if err != nil {
		return connector.Message{}, err
	}
	m := &message{request: request, plugin: r.Plugin, key: s.keyOf(&asked, r)}
	if r.Origin.Offset < r.EndAtStart {
		m.sentBelow = r.EndAtStart
	}
	if s.isDryRun {
		m.shown, err = s.show(&asked, m)
	}
	return connector.Message{Lane: s.lanes[m.key%uint64(len(s.lanes))], Size: request.Size(), Payload: m}, err
}

// keyOf keeps the records that have no key in the order of their partition.
func (s *sink) keyOf(asked *abi.Request, r *connector.Record) uint64 {
	switch {
	case asked.Key != nil:
		return maphash.Bytes(s.seed, asked.Key)
	case r.ReadKey != nil:
		return maphash.Bytes(s.seed, r.ReadKey)
	default:
		return maphash.String(s.seed, r.Origin.Topic) + uint64(r.Origin.Partition)
	}
}

// show returns the request as it would be sent alone.
func (s *sink) show(asked *abi.Request, m *message) (*httpapi.Shown, error) {
	shown, err := s.api.Show(asked, http.MethodPost)
	if batch := m.batch(); batch.MaxRecords > 0 && shown.Body != nil {
		*shown.Body = batch.Prefix + *shown.Body + batch.Suffix
	}
	return &shown, err
}

// MarshalJSON implements json.Marshaler, for a dry run.
func (m *message) MarshalJSON() ([]byte, error) {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(m.shown)
	return text.Bytes(), err
}

// batch returns how the message joins others. It is zero for one that goes alone, as it is.
func (m *message) batch() abi.Batch {
	if batch := m.plugin.Traits().Batch; m.request.Body != nil && batch.MaxRecords > 0 {
		return batch
	}
	return abi.Batch{}
}

func joins(first, next *connector.Message, count, size int) bool {
	a, b := first.Payload.(*message), next.Payload.(*message)
	batch := a.batch()
	framing := len(batch.Prefix) + count*len(batch.Separator) + len(batch.Suffix)
	bodies := size - count*(first.Size-len(a.request.Body)) + len(b.request.Body) // Each message's size includes the head that they share.
	hasRoom := count < batch.MaxRecords && bodies+framing <= cmp.Or(batch.MaxBytes, defaultBatchBytes)
	return hasRoom && a.plugin == b.plugin && b.request.Body != nil && a.request.HasSameHead(&b.request)
}

// join returns the one request for the messages.
func join(messages []*message) *httpapi.Request {
	request, batch := messages[0].request, messages[0].batch()
	if batch.MaxRecords == 0 {
		return &request
	}
	size := len(batch.Prefix) + len(batch.Suffix)
	for _, m := range messages {
		size += len(m.request.Body) + len(batch.Separator)
	}
	request.Body = append(make([]byte, 0, size), batch.Prefix...)
	for i, m := range messages {
		if i > 0 {
			request.Body = append(request.Body, batch.Separator...)
		}
		request.Body = append(request.Body, m.request.Body...)
	}
	request.Body = append(request.Body, batch.Suffix...)
	return &request
}
