package input

import (
	"math/bits"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"
)

// A recordPool gives the consumers the memory for the records of each batch that they fetch. It comes back when all of
// those records are finished. Keys and values lie elsewhere, in memory that is never used again.
type recordPool struct{}

// spareRecords holds slices by their size class.
var spareRecords [4 * bits.UintSize]sync.Pool

// sizeClass rounds n up to a number of three significant bits, which wastes a fifth at most, and returns its index too.
func sizeClass(n int) (size, class int) {
	shift := max(bits.Len(uint(max(n, 1)-1))-3, 0)
	steps := (max(n, 1)-1)>>shift + 1
	return steps << shift, 4*shift + steps
}

// GetRecords implements [kgo.PoolRecords].
func (recordPool) GetRecords(n int) []kgo.Record {
	size, class := sizeClass(n)
	if spare, ok := spareRecords[class].Get().(*[]kgo.Record); ok {
		return *spare
	}
	return make([]kgo.Record, size)
}

// PutRecords implements [kgo.PoolRecords].
func (recordPool) PutRecords(records []kgo.Record) {
	_, class := sizeClass(cap(records))
	spareRecords[class].Put(&records)
}
