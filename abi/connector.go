package abi

import "strconv"

// Traits tell the host how to serve a sink or a source.
type Traits struct {
	// Batch lets the host join a sink's requests into one.
	Batch Batch
	// Judges says that a sink wants to judge each response. Otherwise the status alone decides.
	Judges bool
	// ReadsJSON has the host parse each response into [Response.Document].
	ReadsJSON bool
	// Statuses are those that a source parses besides 200 to 299.
	Statuses []int
}

// A Batch says how the bodies of neighbouring requests make one body. The host joins only requests that
// have a body, and that have the same method, URL and headers. It also puts Prefix and Suffix round a body that is alone.
type Batch struct {
	// MaxRecords is the most bodies in one request. 0 turns batches off.
	MaxRecords int
	// MaxBytes is the size that a request's body keeps to, unless one record's is larger. 0 means 4 MiB.
	MaxBytes                  int
	Prefix, Separator, Suffix string
}

// Encode returns the traits as a value.
func (t Traits) Encode() Value {
	var b Builder
	start := b.Open(KindMap)
	b.number("max_records", int64(t.Batch.MaxRecords))
	b.number("max_bytes", int64(t.Batch.MaxBytes))
	b.text("prefix", t.Batch.Prefix)
	b.text("separator", t.Batch.Separator)
	b.text("suffix", t.Batch.Suffix)
	b.Field("judges", Bool(t.Judges))
	b.Field("reads_json", Bool(t.ReadsJSON))
	list(&b, "statuses", t.Statuses, func(status int) Value { return Int(KindInt32, int64(status)) })
	b.Close(start)
	return Value(b)
}

// DecodeTraits reads traits from a well-formed value.
func DecodeTraits(v Value) Traits {
	t := Traits{
		Batch: Batch{
			MaxRecords: int(v.Field("max_records").Int()),
			MaxBytes:   int(v.Field("max_bytes").Int()),
			Prefix:     v.Field("prefix").Text(),
			Separator:  v.Field("separator").Text(),
			Suffix:     v.Field("suffix").Text(),
		},
		Judges:    v.Field("judges").Bool(),
		ReadsJSON: v.Field("reads_json").Bool(),
	}
	for status := range v.Field("statuses").Items() {
		t.Statuses = append(t.Statuses, int(status.Int()))
	}
	return t
}

// An Outcome is what a response means for one record of a sink.
type Outcome string

// The outcomes.
const (
	Done      Outcome = "done"      // the server has the record
	Refused   Outcome = "refused"   // it will never take it, so the record goes to errors.tolerance
	Temporary Outcome = "temporary" // the record is sent again
	Fatal     Outcome = "fatal"     // the task fails
)

// OutcomeOf returns what a status means, unless a sink judges otherwise.
func OutcomeOf(status int) Outcome {
	switch {
	case status >= 200 && status < 300:
		return Done
	case status == 408 || status == 429 || status >= 500:
		return Temporary
	case status < 400 || status == 401 || status == 403 || status == 407:
		return Fatal
	default:
		return Refused
	}
}

// A Judgement is one record's outcome.
type Judgement struct {
	Outcome Outcome
	// Message says why the record is not done. It goes into logs, so it must not quote the record.
	Message string
	// MayRepeat is set by the host. It is false only if the record has never been sent before.
	MayRepeat bool
	// SentBelow is set by the host too, if only an earlier task may have sent the record. Such a task has sent
	// nothing of the record's partition from this offset on. Otherwise it is 0.
	SentBelow int64
}

// OriginHeader is the name of the header that the host adds to a sink's record, after all others. It holds an [Origin].
const OriginHeader = "ferrule.origin"

// An Origin is where a sink's record was read, whatever the transforms have done to it.
type Origin struct {
	Topic     string
	Partition int32
	Offset    int64
	// Sequence counts the records that the transforms have made of that one, from 0.
	Sequence int
	// Incarnation tells the topic from deleted ones of the same name, whose offsets it uses again. It is empty for the first.
	Incarnation string
}

// ID returns a text that no other record has, and that the record has again when it is repeated. For most records it is TOPIC+PARTITION+OFFSET.
func (o Origin) ID() string {
	id := make([]byte, 0, 96)
	id = append(id, o.Topic...)
	id = strconv.AppendInt(append(id, '+'), int64(o.Partition), 10)
	id = strconv.AppendInt(append(id, '+'), o.Offset, 10)
	if o.Sequence > 0 {
		id = strconv.AppendInt(append(id, '+'), int64(o.Sequence), 10)
	}
	if o.Incarnation != "" {
		id = append(append(id, '@'), o.Incarnation...)
	}
	return string(id)
}

// AppendTo adds the origin to b, as a value.
func (o Origin) AppendTo(b *Builder) {
	start := b.Open(KindMap)
	b.text("topic", o.Topic)
	b.number("partition", int64(o.Partition))
	b.number("offset", o.Offset)
	b.number("sequence", int64(o.Sequence))
	b.text("incarnation", o.Incarnation)
	b.Close(start)
}

// DecodeOrigin reads an origin from a well-formed value.
func DecodeOrigin(v Value) (o Origin) {
	for name, field := range v.Entries() {
		switch string(name.Bytes()) {
		case "topic":
			o.Topic = field.Text()
		case "partition":
			o.Partition = int32(field.Int())
		case "offset":
			o.Offset = field.Int()
		case "sequence":
			o.Sequence = int(field.Int())
		case "incarnation":
			o.Incarnation = field.Text()
		}
	}
	return o
}

// A Poll is what a source wants next: a request, or else a time to wait before it is asked again.
type Poll struct {
	Request    *Request
	WaitMillis int64
}

// A Page is what a source makes of one response.
type Page struct {
	Entries []Entry
	// Offset is a map that says how to resume after the whole page. If it is nil, the last entry that has an offset says.
	Offset Value
	// WaitMillis is how long the host waits before it asks for the next request.
	WaitMillis int64
}

// An Entry is one record of a page.
type Entry struct {
	Topic      string
	Key, Value Data
	Headers    []Header
	// Timestamp is in milliseconds since 1970-01-01T00:00Z. With 0 or less, the record gets the time at which it is written.
	Timestamp int64
	// Offset, if set, is a map that says how to resume after this record. Without it, a restart may fetch the page again.
	Offset Value
	// Error, if set, says why an item makes no record. The item goes to errors.tolerance, and Value is its dead letter.
	Error string
}

// VariablesSetting is the key under which the host adds the variables to a stage's settings.
const VariablesSetting = "ferrule.variables"

// A Variable is one ${...} in the URL, a header or the body that a connector's config gives.
// The text round it may be secret, so the plugin gets only this, and supplies its value with each request.
type Variable struct {
	// Setting is where it stands.
	Setting string
	// Text is what stands between the braces.
	Text string
}

// Encode returns the variable as a value.
func (v Variable) Encode() Value {
	return Map(String("setting"), String(v.Setting), String("text"), String(v.Text))
}

// Variables returns the config's variables, for a sink or a source that has [Provided.FillsVariables].
func (s Settings) Variables() (all []Variable) {
	for v := range Value(s).Field(VariablesSetting).Items() {
		all = append(all, Variable{v.Field("setting").Text(), v.Field("text").Text()})
	}
	return all
}
