package connector

// Wire is a record's key, value and headers as they are on a topic. nil is null.
type Wire struct {
	Key, Value []byte
	Headers    []WireHeader
}

// A WireHeader is a header as it is on a topic.
type WireHeader struct {
	Name  string
	Value []byte
}

// Size counts the bytes of all three parts.
func (w *Wire) Size() int {
	size := len(w.Key) + len(w.Value)
	for _, h := range w.Headers {
		size += len(h.Name) + len(h.Value)
	}
	return size
}
