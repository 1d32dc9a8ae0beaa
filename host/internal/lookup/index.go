package lookup

import (
	"hash/maphash"
	"time"
)

// An index is a hash table of answers, with linear probing. It is not safe for concurrent use, and its zero value is empty.
//
// Go's map would do, but for one thing. Between two uses of a key, megabytes of records pass through the processor's cache.
// So each lookup waits for main memory several times, which takes longer than all the rest of it. With the layout
// known, [index.prefetch] can have the processor fetch that memory for a whole batch at once.
type index struct {
	slots []entry // Their number is 0 or a power of two, and at most three quarters are used.
	count int
	// bytes is the sum of the entries' sizes.
	bytes int64
}

// An entry is a key's answer. A slot is free if its entry has no answer.
type entry struct {
	hash uint64
	// text is the key and then the answer's head, so that comparing the one brings the other into the processor's cache.
	text    string
	keySize int
	schema  string
	expires time.Duration // on the cache's clock
}

var seed = maphash.MakeSeed()

func hashOf(key []byte) uint64 { return maphash.Bytes(seed, key) }

func newEntry(key []byte, a Answer) entry {
	return entry{hash: hashOf(key), text: string(key) + a.Head, keySize: len(key), schema: a.Schema}
}

func (e *entry) isFree() bool { return e.text == "" }

func (e *entry) answer() Answer { return Answer{Head: e.text[e.keySize:], Schema: e.schema} }

// size is about the memory that the entry takes, with its share of the free slots.
func (e *entry) size() int64 { return int64(entryOverhead + len(e.text)) }

func (x *index) home(hash uint64) int { return int(hash & uint64(len(x.slots)-1)) }

func (x *index) after(i int) int { return (i + 1) & (len(x.slots) - 1) }

// locate returns the slot that has a key, or else the free one at which the search for it has ended. The index must have slots.
func locate[K string | []byte](x *index, key K, hash uint64) int {
	for i := x.home(hash); ; i = x.after(i) {
		if e := &x.slots[i]; e.isFree() || e.hash == hash && e.text[:e.keySize] == string(key) {
			return i
		}
	}
}

// get returns nil if the index lacks the key. The entry is valid until the index changes.
func (x *index) get(key []byte) *entry {
	if x.count == 0 {
		return nil
	}
	if e := &x.slots[locate(x, key, hashOf(key))]; !e.isFree() {
		return e
	}
	return nil
}

func (x *index) put(e entry) {
	const firstSlots = 16
	if 4*(x.count+1) > 3*len(x.slots) {
		old := x.slots
		*x = index{slots: make([]entry, max(firstSlots, 2*len(old)))}
		for i := range old {
			if !old[i].isFree() {
				x.put(old[i])
			}
		}
	}
	slot := &x.slots[locate(x, e.text[:e.keySize], e.hash)]
	if slot.isFree() {
		x.count++
	} else {
		x.bytes -= slot.size()
	}
	*slot = e
	x.bytes += e.size()
}

func (x *index) delete(key []byte) {
	if x.count == 0 {
		return
	}
	gap := locate(x, key, hashOf(key))
	if x.slots[gap].isFree() {
		return
	}
	x.count--
	x.bytes -= x.slots[gap].size()
	// A search ends at a free slot. So each later entry that a search would reach only through the gap moves into it.
	steps := func(from, to int) int { return (to - from) & (len(x.slots) - 1) }
	for i := x.after(gap); !x.slots[i].isFree(); i = x.after(i) {
		if steps(x.home(x.slots[i].hash), i) >= steps(gap, i) {
			x.slots[gap] = x.slots[i]
			gap = i
		}
	}
	x.slots[gap] = entry{}
}

// prefetch reads the slots that searches for these hashes start at, and then their entries. Within each loop no read
// depends on another, so the processor overlaps them. It returns a sum of what it has read, so that the compiler keeps the reads.
//
//go:noinline
func (x *index) prefetch(hashes []uint64) (sum uint64) { //nolint:unparam // See above.
	if x.count == 0 {
		return 0
	}
	for _, hash := range hashes {
		i := x.home(hash)
		sum += x.slots[i].hash + x.slots[x.after(i)].hash
	}
	for _, hash := range hashes {
		i := x.home(hash)
		for x.slots[i].hash != hash && !x.slots[i].isFree() {
			i = x.after(i)
		}
		if text := x.slots[i].text; text != "" {
			sum += uint64(text[0] + text[len(text)-1])
		}
	}
	return sum
}
