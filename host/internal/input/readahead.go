package input

import (
	"cmp"
	"errors"
	"sync"
	"time"
	"unsafe"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// maxReadAhead is the most that a task reads ahead, however much memory the worker has. More would not be faster.
	maxReadAhead = 32 << 20
	// The first fetch is small, because nothing is known yet of how far it will expand.
	firstFetchBytes = 64 << 10
	minFetchBytes   = 1 << 10
	// minBatchLimit is the least that one batch may have after decompression. The limit is larger when record.max.bytes is.
	minBatchLimit = 64 << 20
	// batchHeaderBytes is the size of a batch with no records.
	batchHeaderBytes = 61
	// recordOverhead is what the client needs for a record besides its bytes.
	recordOverhead = int(unsafe.Sizeof(kgo.Record{})) + 8
)

var errReadAheadFull = errors.New("the task has read far enough ahead")

// A readAhead bounds the memory of the records that a client has fetched, and the task has not yet read.
// Kafka's own limits count compressed bytes, which may expand a thousandfold. So it does two things:
//
//   - It asks for fetches that should fill half of the limit, going by how far the last ones have expanded.
//   - It refuses to decompress more once the limit is reached. The client fetches those batches again later.
type readAhead struct {
	limit          func() int
	aim            func() int // the limit, or less while many tasks are busy
	maxFetch       int        // fetch.max.bytes
	maxBatch       int
	decompressor   kgo.Decompressor
	partitionBytes int32 // max.partition.fetch.bytes

	mu   sync.Mutex
	held map[int32]int // the memory of each broker's last fetch
	// fetched and expanded count bytes since the last call of adapt.
	fetched, expanded int
}

func newReadAhead(t Task) (*readAhead, error) {
	r := &readAhead{
		maxFetch:       int(t.Connector.Consumer.FetchMaxBytes),
		maxBatch:       max(minBatchLimit, 2*t.Connector.Spec.Policy.MaxRecordBytes),
		partitionBytes: t.Connector.Consumer.FetchPartitionBytes,
		held:           map[int32]int{},
	}
	most := cmp.Or(t.Connector.Sink.Plan().Budget, maxReadAhead)
	r.limit = func() int { return min(most, t.Worker.Memory.Share().ReadAhead) }
	r.aim = func() int { return min(r.limit(), t.Worker.Memory.Crowded(most, time.Now())) }

	// The only way to get the client's decompressor with a limit is from a client. This one never connects.
	template, err := kgo.NewClient(kgo.MaxDecompressBatchBytes(r.maxBatch))
	if err != nil {
		return nil, err
	}
	defer template.Close()
	r.decompressor = template.OptValue(kgo.WithDecompressor).(kgo.Decompressor)
	return r, nil
}

func (r *readAhead) options() []kgo.Opt {
	return []kgo.Opt{kgo.WithDecompressor(r), kgo.WithHooks(r), kgo.FetchMaxBytes(int32(min(firstFetchBytes, r.maxFetch)))}
}

// adapt is called before each poll. It sets the size of the client's next fetches.
func (r *readAhead) adapt(client *kgo.Client) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if client.BufferedFetchRecords() == 0 {
		// A broker that no longer leads any of the task's partitions gets no next fetch.
		for broker := range r.held {
			r.held[broker] = 0
		}
	}
	if r.fetched == 0 {
		return
	}
	perBroker := float64(r.aim()) / 2 / float64(len(r.held))
	bytes := int(perBroker * float64(r.fetched) / float64(r.expanded))
	r.fetched, r.expanded = 0, 0
	client.UpdateFetchMaxBytes(int32(min(max(bytes, minFetchBytes), r.maxFetch)), r.partitionBytes)
}

// Decompress implements [kgo.Decompressor].
func (r *readAhead) Decompress(compressed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if r.isFull() {
		return nil, errReadAheadFull
	}
	return r.decompressor.Decompress(compressed, codec)
}

func (r *readAhead) isFull() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	total := 0
	for _, bytes := range r.held {
		total += bytes
	}
	return total >= r.limit()
}

// OnFetchBatchRead implements [kgo.HookFetchBatchRead].
func (r *readAhead) OnFetchBatchRead(broker kgo.BrokerMetadata, _ string, _ int32, batch kgo.FetchBatchMetrics) {
	if batch.NumRecords == 0 {
		return
	}
	bytes := batch.UncompressedBytes + batch.NumRecords*recordOverhead
	r.mu.Lock()
	defer r.mu.Unlock()
	r.held[broker.NodeID] += bytes
	r.fetched += batch.CompressedBytes + batchHeaderBytes
	r.expanded += bytes + batchHeaderBytes
}

// OnBrokerWrite implements [kgo.HookBrokerWrite]. The client sends a broker the next fetch only when the task has read all of the last.
func (r *readAhead) OnBrokerWrite(broker kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.Fetch.Int16() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.held[broker.NodeID] = 0
	}
}
