package input

import (
	"math/bits"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A recordPool gives the consumers the memory for the records of each batch that they fetch. It comes back when all of
// those records are finished. Keys and values lie elsewhere, in memory that is never used again.
type recordPool struct{}

// spareRecords holds slices by the number of bits in their capacity, which is a power of two.
var spareRecords [bits.UintSize]sync.Pool

// GetRecords implements [kgo.PoolRecords].
func (recordPool) GetRecords(n int) []kgo.Record {
	class := bits.Len(uint(max(n, 1) - 1))
	if spare, ok := spareRecords[class].Get().(*[]kgo.Record); ok {
		return *spare
	}
	return make([]kgo.Record, 1<<class)
}

// PutRecords implements [kgo.PoolRecords].
func (recordPool) PutRecords(records []kgo.Record) {
	spareRecords[bits.Len(uint(cap(records)))-1].Put(&records)
}
